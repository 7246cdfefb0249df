# Gathers the ASSAY_CHECK that ends each file of libverify/src/checks into checks.inc, for both
# sides to read. Checks run in this order, with any other family last.
foreach(family cmp ord prc exc res mem lay run "")
  file(GLOB members CONFIGURE_DEPENDS libverify/src/checks/${family}*.cc)
  list(APPEND check_files ${members})
endforeach()
list(REMOVE_DUPLICATES check_files)

set(ASSAY_GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${ASSAY_GENERATED}/assay/verify)
file(WRITE ${PROJECT_BINARY_DIR}/checks.sed [[/^ASSAY_CHECK(/,/);$/{s/);$/),/;p}]])
add_custom_command(
  OUTPUT checks.stamp
  BYPRODUCTS ${ASSAY_GENERATED}/checks.inc
  COMMAND sed -n -f checks.sed ${check_files} > checks.stamp
  COMMAND ${CMAKE_COMMAND} -E copy_if_different checks.stamp ${ASSAY_GENERATED}/checks.inc
  DEPENDS ${check_files}
  VERBATIM)
add_custom_target(check_list DEPENDS checks.stamp)
add_dependencies(generated_sources check_list)
