# The environment's iconv.h is that of GNU libiconv, and hides the C library's.
set(Iconv_IS_BUILT_IN OFF)
find_package(Iconv REQUIRED)
find_package(LibArchive REQUIRED)
find_package(libzip CONFIG REQUIRED)

# Readers of users' data files.
add_layer(client/input DEPENDS common/planning LIBRARIES
  absl::flat_hash_map absl::flat_hash_set Iconv::Iconv LibArchive::LibArchive nlohmann_json::nlohmann_json)
# Writers of tables, charts and files. They do not depend on an experiment's kind.
add_layer(client/output DEPENDS common/planning LIBRARIES absl::crc32c libzip::zip nlohmann_json::nlohmann_json)
# The columns, metric rows and plots of each experiment kind.
add_layer(client/kinds DEPENDS client/output)
# Experiments as terminal text, result tables and HTML pages.
add_layer(client/report DEPENDS client/kinds)
# Loading a spec, and calling the server.
add_layer(client/service DEPENDS client/input client/output common/rpc)
# The published experiments of `discern reproduce`.
add_layer(client/papers DEPENDS client/report client/service)
# A function and an options struct for each command.
add_layer(client/commands DEPENDS client/papers)
# The argument parser. CLI11 is slow to compile, so no other file includes it.
set_source_options("${DISCERN_COLD_CODE_OPTIONS}" command_line.cc)
add_layer(client FLAT DEPENDS client/commands LIBRARIES CLI11::CLI11)

file(GLOB papers CONFIGURE_DEPENDS papers/*.yaml)
embed_texts(discern_client_papers ListPaperFiles ${papers})
embed_texts(discern_client_commands ListPluginHeaders ${PROJECT_SOURCE_DIR}/common/ciphers/plugin/discern_cipher.h)
set(vega ${PROJECT_SOURCE_DIR}/third_party/vega)
embed_texts(discern_client_report ListPageAssets report/page.css ${vega}/vega.min.js ${vega}/vega-lite.min.js
  report/page.js ${vega}/vega.LICENSE ${vega}/vega-lite.LICENSE)

add_executable(discern main.cc)
target_link_libraries(discern PRIVATE discern_client)
target_precompile_headers(discern REUSE_FROM discern_pch)
install(TARGETS discern COMPONENT client)
