# The components are command, worker and dev. bin and lib are fixed, not GNUInstallDirs', since the
# command finds lib/assay from its own path.
include(CMakePackageConfigHelpers)

if(ASSAY_BUILD_SERVICE)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME command)
  install(TARGETS assay RUNTIME DESTINATION bin)
  install(DIRECTORY services/formats/assay_formats DESTINATION lib/assay
          FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
  install(FILES deploy/systemd/assay-coordinator.service DESTINATION lib/systemd/system)
  install(FILES deploy/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME assay.conf)
  install(PROGRAMS deploy/make-secrets.sh deploy/slurm/assay-worker.sbatch DESTINATION share/assay)
  install(DIRECTORY examples DESTINATION share/assay PATTERN __pycache__ EXCLUDE)
  install(DIRECTORY docs DESTINATION share/doc/kernel-assay)
  install(FILES README.md CHANGELOG.md DESTINATION share/doc/kernel-assay)
  install(FILES LICENSE DESTINATION share/doc/kernel-assay RENAME copyright)
endif()

# install_module(TARGET PACKAGE): without the path of the build's PyTorch, which is loaded before it.
# install(TARGETS) would pad the built file's search path with an empty entry, the current folder.
function(install_module target package)
  if(NOT TARGET ${target})
    return()
  endif()
  set(folder lib/assay/${package})
  install(FILES $<TARGET_FILE:${target}> DESTINATION ${folder})
  install(CODE "file(RPATH_REMOVE FILE
    \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}/$<TARGET_FILE_NAME:${target}>\")")
endfunction()

if(ASSAY_BUILD_RUNNER)
  set(ASSAY_PYTHON_RELEASE ${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
  string(REGEX REPLACE "\\+.*" "" ASSAY_TORCH_RELEASE ${TORCH_VERSION})

  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME worker)
  install(DIRECTORY services/gpu_worker/runner/assay_runner kernels/gdn/python/assay_gdn
                    kernels/gdn/python/assay_gdn_check
          DESTINATION lib/assay FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
  install(FILES ${ASSAY_RUNNER_DIR}/built_with_python DESTINATION lib/assay/assay_runner)
  install_module(_native assay_runner/_native/torch-${TORCH_SERIES})
  install_module(assay_gdn assay_gdn)
  install_module(assay_gdn_reference assay_gdn_check)
  install_module(assay_gdn_cpu_sm100 assay_gdn_check)
  configure_file(cmake/assay-setup-python.in assay-setup-python @ONLY)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/assay-setup-python DESTINATION bin)
  install(FILES scripts/requirements-runner.txt DESTINATION share/assay)
  install(FILES deploy/systemd/assay-worker.service DESTINATION lib/systemd/system)

  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME dev)
  set(config_folder lib/cmake/KernelAssay)
  get_target_property(ASSAY_TORCH_DEFINITIONS assay::torch INTERFACE_COMPILE_DEFINITIONS)
  install(TARGETS verify EXPORT KernelAssayTargets ARCHIVE DESTINATION lib
          INCLUDES DESTINATION include)
  install(DIRECTORY libverify/include/assay ${ASSAY_GENERATED}/assay DESTINATION include)
  install(EXPORT KernelAssayTargets NAMESPACE assay:: DESTINATION ${config_folder})
  configure_package_config_file(cmake/KernelAssayConfig.cmake.in package/KernelAssayConfig.cmake
                                INSTALL_DESTINATION ${config_folder})
  write_basic_package_version_file(package/KernelAssayConfigVersion.cmake
                                   COMPATIBILITY SameMinorVersion)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${config_folder})
  install(DIRECTORY libverify/example/ DESTINATION share/assay/libverify-example)
endif()

include(cmake/Packages.cmake)
