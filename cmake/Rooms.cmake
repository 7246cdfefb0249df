# The rooms, top down. A file may include headers of its own room, and of rooms on later lines.
# A folder that is not listed belongs to the nearest listed one that holds it.
#
# Run as a script, this checks that. Tests may include anything.
set(rooms
    services/cli
    services/gdn_check
    services/cli/commands
    "services/cli/comparison services/cli/report services/cli/export"
    services/cli/flags
    services/cli/source
    services/cli/input
    services/cli/input/tables
    services/cli/input/folders
    services/cli/input/batch
    services/cli/text
    "services/cli/terminal services/cli/files"
    services/http
    services/dashboard
    services/dashboard/views
    services/coordinator
    services/coordinator/rpc
    "services/coordinator/access services/coordinator/queue"
    services/coordinator/schedule
    services/store
    services/gpu_worker/daemon
    "services/gpu_worker/daemon/job services/gpu_worker/daemon/monitoring"
    services/gpu_worker/daemon/runner
    services/gpu_worker/daemon/sharing
    services/gpu_worker/runner
    services/gpu_worker/judge
    services/gpu_worker/judge/remote
    services/gpu_worker/candidate
    services/gpu_worker/sandbox
    services/gpu_worker/sandbox/confinement
    services/gpu_worker/sandbox/host
    services/gpu_worker/sandbox/system
    services/gpu_worker/wire/tensors
    services/gpu_worker/wire
    services/metrics
    services/verdict/rates
    services/verdict/views
    services/verdict
    "libverify/src/replay libverify/src/timing"
    libverify/src/audit
    libverify/src/checks
    libverify/src/sweeps
    libverify/src/trial
    libverify/src/compare
    libverify/src/probe
    libverify/src/execute
    libverify/src/contract
    libverify/src/tensors
    services/base/network/http
    services/base/network
    services/base/files
    services/base)

# room_sources(SOURCES TESTS FOLDER...): the C++ files under the folders, so that none is listed.
function(room_sources sources_name tests_name)
  list(TRANSFORM ARGN APPEND /*.cc OUTPUT_VARIABLE patterns)
  list(TRANSFORM patterns REPLACE "^\\./" "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  set(tests ${sources})
  list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
  list(FILTER tests INCLUDE REGEX "_test\\.cc$")
  set(${sources_name} ${sources} PARENT_SCOPE)
  set(${tests_name} ${tests} PARENT_SCOPE)
endfunction()

if(NOT CMAKE_SCRIPT_MODE_FILE)
  add_custom_target(rooms ALL ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_LIST_FILE}
                    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMENT "Checking includes between rooms")
  return()
endif()

set(depth 0)
foreach(line IN LISTS rooms)
  math(EXPR depth "${depth} + 1")
  separate_arguments(line)
  foreach(room IN LISTS line)
    set(depth_of_${room} ${depth})
  endforeach()
endforeach()

function(room_of file result)
  set(room ${file})
  while(NOT DEFINED depth_of_${room})
    if(room STREQUAL "")
      message(FATAL_ERROR "${file} is in no room of cmake/Rooms.cmake")
    endif()
    cmake_path(GET room PARENT_PATH room)
  endwhile()
  set(${result} ${room} PARENT_SCOPE)
endfunction()

foreach(root services libverify/src)
  file(GLOB_RECURSE files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${root}/*.cc ${root}/*.h)
  list(FILTER files EXCLUDE REGEX "_test\\.cc$|/test_[^/]*$|_fuzzer\\.cc$")
  foreach(file IN LISTS files)
    room_of(${file} own)
    file(STRINGS ${file} includes REGEX "^#include \"")
    list(TRANSFORM includes REPLACE "^#include \"([^\"]*)\".*" "${root}/\\1")
    foreach(header IN LISTS includes)
      if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${header})
        room_of(${header} used)
        if(NOT used STREQUAL own AND NOT ${depth_of_${used}} GREATER ${depth_of_${own}})
          message(SEND_ERROR "${file} includes ${header}, but ${used} is not below ${own}")
        endif()
      endif()
    endforeach()
  endforeach()
endforeach()
