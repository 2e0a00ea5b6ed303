find_package(nlohmann_json CONFIG REQUIRED GLOBAL)
find_package(OpenSSL REQUIRED GLOBAL)
find_package(yaml-cpp CONFIG REQUIRED GLOBAL)
find_path(BOOST_MATH_INCLUDE_DIR boost/math/special_functions/beta.hpp REQUIRED)

# The compile options and libraries of every layer of every program.
add_library(discern_options INTERFACE)
target_include_directories(discern_options INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(discern_options SYSTEM INTERFACE ${BOOST_MATH_INCLUDE_DIR})
# The kernels need a vector size that is known at compile time, and gain nothing from the disabled targets.
target_compile_definitions(discern_options INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_ALL_SVE|HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX10_2)")
target_link_libraries(discern_options INTERFACE
  discern_proto absl::check absl::log absl::log_initialize absl::statusor absl::synchronization hwy::hwy)
add_precompiled_header(discern_pch discern_options)

# Loops over lanes rely on the vectorizer. Cipher primitives are always inlined, so no vector crosses an ABI boundary.
set_source_options("-O3;-Wno-psabi" ciphers/cipher.cc ciphers/random.cc circuit/run.cc)
# A fused multiply-add would round differently.
set_source_options(-ffp-contract=off data/real_map.cc)

add_layer(common/base LIBRARIES OpenSSL::Crypto)
add_layer(common/schema DEPENDS common/base LIBRARIES yaml-cpp::yaml-cpp)
add_layer(common/ciphers DEPENDS common/schema LIBRARIES ${CMAKE_DL_LIBS})
add_layer(common/circuit DEPENDS common/ciphers)
add_layer(common/data DEPENDS common/circuit)
add_layer(common/models DEPENDS common/data)
add_layer(common/stats LIBRARIES hwy::hwy_contrib)
add_layer(common/kinds DEPENDS common/data common/stats)
add_layer(common/planning DEPENDS common/kinds common/models)
add_layer(common/rpc DEPENDS common/schema)

set(version_source ${CMAKE_CURRENT_BINARY_DIR}/version.cc)
add_custom_target(discern_version
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=${version_source} -P ${PROJECT_SOURCE_DIR}/cmake/version.cmake
  BYPRODUCTS ${version_source}
  COMMENT "Checking the version")
target_sources(discern_common_base PRIVATE ${version_source})
set_source_files_properties(${version_source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
