# The page is compiled into the program. Its scripts are joined in this order, and share one scope.
set(scripts dom words routes data widgets charts source line_diff error_map evidence
            pages/overview pages/batch pages/kernel pages/trends pages/run pages/compare
            ../../gdn_check/results frame main)
list(TRANSFORM scripts REPLACE "(.+)" "web/\\1.js")
set(styles base controls widgets charts lists kernel)
list(TRANSFORM styles REPLACE "(.+)" "web/styles/\\1.css")

function(embed variable)
  set(bytes "")
  foreach(name IN LISTS ARGN)
    file(READ ${name} part HEX)
    string(APPEND bytes ${part})
  endforeach()
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes ${bytes})
  set(${variable} ${bytes} PARENT_SCOPE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
endfunction()

embed(page web/index.html)
embed(script ${scripts})
embed(style ${styles})
embed(icon web/icon.svg)
configure_file(assets.h.in assets.h @ONLY)

room_sources(sources tests .)
add_library(dashboard STATIC ${sources})
target_link_libraries(dashboard PUBLIC store)
target_include_directories(dashboard PUBLIC ${PROJECT_BINARY_DIR}/services)

assay_test(dashboard_test SOURCES ${tests} LIBRARIES dashboard coordinator sandbox)
