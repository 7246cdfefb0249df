# A package goes to machines that lack the build's Python. There assay-setup-python records another.
file(GLOB_RECURSE records ${CPACK_TEMPORARY_DIRECTORY}/built_with_python)
if(records)
  file(REMOVE ${records})
endif()
