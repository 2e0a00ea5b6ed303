add_library(discern_proto STATIC
  discern/v1/checkpoint.proto
  discern/v1/data.proto
  discern/v1/experiment_service.proto
  discern/v1/kinds.proto
  discern/v1/local.proto
  discern/v1/model.proto
  discern/v1/resources.proto
  discern/v1/result.proto
  discern/v1/spec.proto
  discern/v1/training.proto
  discern/v1/worker_service.proto)
protobuf_generate(TARGET discern_proto OUT_VAR messages)
# With TARGET, every file above would get gRPC sources, though only these two have a service.
protobuf_generate(OUT_VAR services LANGUAGE grpc
  PROTOS discern/v1/experiment_service.proto discern/v1/worker_service.proto
  GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
  PLUGIN "protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
target_sources(discern_proto PRIVATE ${services})
target_include_directories(discern_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(discern_proto PUBLIC protobuf::libprotobuf gRPC::grpc++)
# Generated code is not ours to fix.
target_compile_options(discern_proto PRIVATE -w)
# The server parses and serializes messages often enough to need inlining.
target_compile_options(discern_proto PRIVATE $<$<CONFIG:Release>:-O1>)

# protoc gives these file-local variables the same names in every file, so a unity build needs a suffix on each.
set(rename_variables [[
#define DISCERN_PASTE(a, b) a##b
#define DISCERN_CONCAT(a, b) DISCERN_PASTE(a, b)
#define _static_init2_ DISCERN_CONCAT(_static_init2_, DISCERN_SOURCE_ID)
#define schemas DISCERN_CONCAT(schemas, DISCERN_SOURCE_ID)
#define file_default_instances DISCERN_CONCAT(file_default_instances, DISCERN_SOURCE_ID)
#define file_message_globals DISCERN_CONCAT(file_message_globals, DISCERN_SOURCE_ID)]])
set_target_properties(discern_proto PROPERTIES
  UNITY_BUILD ${DISCERN_UNITY_BUILD}
  UNITY_BUILD_BATCH_SIZE 0
  UNITY_BUILD_CODE_BEFORE_INCLUDE "#include <google/protobuf/generated_message_reflection.h>\n${rename_variables}"
  UNITY_BUILD_UNIQUE_ID DISCERN_SOURCE_ID)

# The linters need the headers and not the library.
add_custom_target(discern_proto_sources DEPENDS ${messages} ${services})

install(DIRECTORY discern DESTINATION ${CMAKE_INSTALL_DATADIR}/discern/proto COMPONENT client)
