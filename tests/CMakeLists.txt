find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
find_package(benchmark CONFIG REQUIRED)
find_package(cryptopp CONFIG REQUIRED)

# build/bin is for the product alone.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(test_support INTERFACE)
target_sources(test_support INTERFACE tsan_support.cc)
target_link_libraries(test_support INTERFACE GTest::gmock_main rapidcheck)
target_compile_definitions(test_support INTERFACE VECTORS_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}/vectors")

# add_discern_test(name directory [EXCLUDE regex] LIBRARIES target...)
#
# Adds a test program of every .cc file under `directory` whose path does not match EXCLUDE.
function(add_discern_test name directory)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" EXCLUDE LIBRARIES)
  file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ${directory}/*.cc)
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCLUDE})
  endif()
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} test_support)
  # Optimizing the expansions of GoogleTest's macros costs more time than it saves.
  target_compile_options(${name} PRIVATE -Og)
  enable_unity_build(${name})
  add_test(NAME ${name} COMMAND ${name})
  # A fixed seed makes the property tests generate the same cases in each run.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 600)
endfunction()

add_discern_test(common_test common LIBRARIES discern_common_planning discern_common_rpc cryptopp::cryptopp)
add_discern_test(client_test client LIBRARIES discern_client)
add_discern_test(server_test server LIBRARIES discern_server)
add_discern_test(agent_test agent LIBRARIES discern_worker_agent discern_server)

if(DISCERN_BUILD_WORKER)
  add_discern_test(worker_test worker EXCLUDE ^worker/kernels/ LIBRARIES discern_worker_kinds)
  # A separate program, because a host with a GPU runs it alone.
  add_discern_test(device_test worker/kernels LIBRARIES discern_worker_kinds)
  add_library(toy_plugin MODULE ../examples/plugin/toy.c)
  target_include_directories(toy_plugin PRIVATE ../common/ciphers/plugin)
  target_compile_options(toy_plugin PRIVATE -std=c99 -Wall -Wextra -Wpedantic)
  target_compile_definitions(device_test PRIVATE TOY_PLUGIN="$<TARGET_FILE:toy_plugin>")
  add_dependencies(device_test toy_plugin)

  foreach(name IN ITEMS calibrate_streams judge_files labelled_nulls stream_bench)
    add_executable(${name} EXCLUDE_FROM_ALL bench/${name}.cc)
    target_link_libraries(${name} PRIVATE discern_worker_kinds)
  endforeach()
  target_link_libraries(judge_files PRIVATE discern_client_input)
endif()

add_executable(sample_bench bench/sample_bench.cc)
target_link_libraries(sample_bench PRIVATE discern_common_planning benchmark::benchmark)
target_precompile_headers(sample_bench REUSE_FROM discern_pch)

add_executable(service_bench bench/service_bench.cc)
target_link_libraries(service_bench PRIVATE discern_worker_agent)
target_precompile_headers(service_bench REUSE_FROM discern_pch)

add_executable(search_bench bench/search_bench.cc)
target_link_libraries(search_bench PRIVATE discern_server_search)
target_precompile_headers(search_bench REUSE_FROM discern_pch)

# Only Clang can link these. The safetensors reader is compiled in, because its layer needs LibTorch.
add_executable(fuzz_readers EXCLUDE_FROM_ALL fuzz/fuzz_readers.cc ../worker/models/safetensors.cc)
target_link_libraries(fuzz_readers PRIVATE discern_common_planning discern_common_rpc nlohmann_json::nlohmann_json
  -fsanitize=fuzzer)
add_executable(fuzz_data_files EXCLUDE_FROM_ALL fuzz/fuzz_data_files.cc)
target_link_libraries(fuzz_data_files PRIVATE discern_client_input -fsanitize=fuzzer)
