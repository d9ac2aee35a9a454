cmake_minimum_required(VERSION 4.4)
project(muster VERSION 0.1.0 LANGUAGES CXX)

include(cmake/toolchain.cmake)
include(cmake/libraries.cmake)
include(cmake/layers.cmake)
include(cmake/companions.cmake)
enable_testing()

# Dependencies point one way: a layer names only layers above it in this list.
muster_layer(base Boost::headers OpenSSL::SSL protobuf::libprotobuf-lite Threads::Threads)
muster_layer(gpu base pugixml)
muster_layer(job gpu Boost::json)
muster_layer(bundle base Boost::json Boost::url archive zstd z)
muster_layer(wire base)
muster_layer(fit base Boost::json)
muster_layer(hadoop base Boost::json Boost::url pugixml)
muster_layer(staging job bundle wire hadoop)
muster_layer(engine staging)
muster_layer(coordinator engine)
muster_layer(agent coordinator fit)
muster_layer(client coordinator)
muster_layer(infer client)
muster_layer(web infer)
muster_layer(cli web agent)

# Beast, Asio and toml++ make these slow to compile, which an edit to a neighbour should not pay for.
set_source_files_properties(
  src/base/http.cpp src/base/loop.cpp src/bundle/image/web.cpp src/engine/bootstrap/server.cpp
  src/engine/mesos/record_stream.cpp src/infer/serve/http_server.cpp src/job/settings_file.cpp src/wire/link.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# These must be the first to include OpenSSL.
set_source_files_properties(src/base/crypto.cpp src/hadoop/digest_seal.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

muster_companion(kerberos hadoop)
muster_java_companion(spark engine)
muster_companion(model infer)
target_include_directories(infer INTERFACE companions)
include(cmake/fit.cmake)
include(cmake/page.cmake)

muster_embeds(src/bundle/python/activate.cpp src/bundle/python/sitecustomize.py)
muster_embeds(src/bundle/python/activate.cpp src/bundle/python/_muster_gpus.py)
muster_embeds(src/bundle/python/probe.cpp src/bundle/python/probe.py)

add_executable(muster src/main.cpp)
target_link_libraries(muster PRIVATE cli)
set_target_properties(muster PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
if(NOT MUSTER_SANITIZE)
  # The binary ships itself to nodes that run other distributions, so it is static and small.
  target_link_options(muster PRIVATE -static -s LINKER:--gc-sections)
endif()
set_source_files_properties(src/cli/commands.cpp src/engine/ssh/binary.cpp
                            PROPERTIES COMPILE_DEFINITIONS MUSTER_VERSION="${PROJECT_VERSION}" SKIP_PRECOMPILE_HEADERS ON)
