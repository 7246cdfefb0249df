add_library(worker STATIC attempt.cc device_share.cc installation.cc runner.cc template_process.cc worker.cc)
target_link_libraries(worker PUBLIC common sandbox)
target_precompile_headers(worker PRIVATE attempt.h <spdlog/spdlog.h>)

assay_test(worker_test SOURCES device_share_test.cc LIBRARIES worker)
