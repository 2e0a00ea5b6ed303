# Older versions can corrupt a write-ahead log.
find_package(SQLite3 3.51.3 REQUIRED)
find_package(SQLiteCpp CONFIG REQUIRED)
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)

# Nearly all of it is cpp-httplib.
set_source_options("${DISCERN_COLD_CODE_OPTIONS};-DCPPHTTPLIB_OPENSSL_SUPPORT" api/metrics_port.cc)

add_layer(server/store DEPENDS common/planning common/rpc LIBRARIES SQLiteCpp)
add_layer(server/search DEPENDS server/store)
add_layer(server/scheduler DEPENDS server/search)
add_layer(server/api DEPENDS server/scheduler LIBRARIES OpenSSL::SSL)
add_layer(server FLAT DEPENDS server/api LIBRARIES gRPC::grpc++_reflection)

target_include_directories(discern_server_api SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
file(GLOB migrations CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/migrations/*.sql)
embed_texts(discern_server_store Migrations ${migrations})

add_executable(discern-server main.cc)
target_link_libraries(discern-server PRIVATE discern_server CLI11::CLI11)
target_compile_options(discern-server PRIVATE ${DISCERN_COLD_CODE_OPTIONS})
install(TARGETS discern-server COMPONENT server)
