# `cpack` makes a Debian package of each component, and `cpack -G TGZ` one archive of them all.
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_NAME kernel-assay)
set(CPACK_PACKAGE_VENDOR "Kernel Assay")
set(CPACK_PACKAGE_CONTACT "Kernel Assay" CACHE STRING "The packages' maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Audits generated GPU kernels")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/ForgetBuildPython.cmake)

# Left to itself, CPack would ignore a lone component, and that component's settings with it.
get_cmake_property(CPACK_COMPONENTS_ALL COMPONENTS)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_COMMAND_PACKAGE_NAME kernel-assay)
set(CPACK_DEBIAN_COMMAND_DESCRIPTION "The assay command, which is both client and coordinator.")
set(CPACK_DEBIAN_COMMAND_PACKAGE_SUGGESTS "kernel-assay-worker, openssl")
set(CPACK_DEBIAN_COMMAND_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/debian/command/postinst)

set(CPACK_DEBIAN_WORKER_PACKAGE_NAME kernel-assay-worker)
set(CPACK_DEBIAN_WORKER_DESCRIPTION
    "What runs kernels, for Python ${ASSAY_PYTHON_RELEASE} and PyTorch ${ASSAY_TORCH_RELEASE}.")
# Triton and extensions are compiled as jobs run.
set(CPACK_DEBIAN_WORKER_PACKAGE_DEPENDS "kernel-assay (= ${PROJECT_VERSION}), g++")
# Only recommended, since the Python need not be the distribution's.
set(CPACK_DEBIAN_WORKER_PACKAGE_RECOMMENDS
    "python${ASSAY_PYTHON_RELEASE}-dev, python${ASSAY_PYTHON_RELEASE}-venv")
set(CPACK_DEBIAN_WORKER_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/debian/worker/postinst
                                              ${CMAKE_CURRENT_LIST_DIR}/debian/worker/postrm)

set(CPACK_DEBIAN_DEV_PACKAGE_NAME kernel-assay-dev)
set(CPACK_DEBIAN_DEV_DESCRIPTION "libverify and its headers, for PyTorch ${ASSAY_TORCH_RELEASE}.")
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS "libsodium-dev, pkg-config")
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)

if(ASSAY_BUILD_RUNNER)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${TORCH_DIR}/lib)
endif()

include(CPack)
