find_package(pugixml REQUIRED GLOBAL)

target_link_libraries(cli PRIVATE pugixml::pugixml)
target_sources(cli PRIVATE csv.cc eval_results.cc junit.cc outputs.cc)
