set(gates
    cmp01_values
    cmp02_gradients
    cmp03_shapes
    ord01_long_reductions
    ord02_repeatability
    ord03_cancellation
    prc01_precision
    prc02_accumulator
    exc01_non_finite
    exc02_subnormals
    res01_placement
    res02_resources
    mem01_bounds
    mem02_fresh_memory
    mem03_state
    lay01_layouts
    run01_timeliness
    run02_own_kernel)
list(TRANSFORM gates REPLACE ".+" "src/gates/\\0.cc" OUTPUT_VARIABLE gate_sources)
list(TRANSFORM gates REPLACE ".+" "tests/\\0_test.cc" OUTPUT_VARIABLE gate_tests)

add_library(
  verify STATIC
  ${gate_sources}
  src/argument_outline.cc
  src/audit.cc
  src/circumstances.cc
  src/dependence.cc
  src/device.cc
  src/error_rule.cc
  src/examiner.cc
  src/extent.cc
  src/float_rule.cc
  src/gates/gates.cc
  src/gradients.cc
  src/guard_zones.cc
  src/input_form.cc
  src/integer_inputs.cc
  src/local_kernel.cc
  src/loose_test.cc
  src/mismatch.cc
  src/movement.cc
  src/opening.cc
  src/oracle.cc
  src/pieces.cc
  src/poisoning.cc
  src/probe.cc
  src/randomness.cc
  src/replay.cc
  src/resize.cc
  src/rule.cc
  src/shrink.cc
  src/speed.cc
  src/staging.cc
  src/stand_in.cc
  src/tensors.cc
  src/trial.cc
  src/weight_map.cc)
add_library(assay::verify ALIAS verify)
target_compile_features(verify INTERFACE cxx_std_20)
target_include_directories(verify PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           PRIVATE src)
target_link_libraries(verify PUBLIC assay::torch
                      PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> PkgConfig::sodium
                              ${CMAKE_DL_LIBS})

assay_test(
  verify_test ONE_PROCESS
  SOURCES ${gate_tests} tests/audit_test.cc tests/error_rule_test.cc tests/examiner_test.cc
          tests/fixture.cc tests/integer_inputs_test.cc tests/large_task_test.cc
          tests/replay_test.cc tests/speed_test.cc tests/weight_map_test.cc
  LIBRARIES verify)
if(TARGET verify_test)
  target_include_directories(verify_test PRIVATE src tests)
endif()
