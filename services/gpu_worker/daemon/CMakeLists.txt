add_library(worker STATIC attempt.cc installation.cc runner.cc template_process.cc worker.cc)
target_link_libraries(worker PUBLIC common sandbox)
target_precompile_headers(worker PRIVATE attempt.h <spdlog/spdlog.h>)
