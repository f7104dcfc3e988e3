pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

add_custom_command(OUTPUT kubelet.pb-c.c kubelet.pb-c.h DEPENDS kubelet.proto
    COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. kubelet.proto)
add_library(gpuvet_kubelet_messages STATIC kubelet.pb-c.c)
target_include_directories(gpuvet_kubelet_messages SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gpuvet_kubelet_messages PUBLIC PkgConfig::PROTOBUF_C)

# The parsers and the rules, which use no network.
add_library(gpuvet_kubernetes STATIC assessment.c devices.c names.c objects.c plan.c pods.c)
target_link_libraries(gpuvet_kubernetes PUBLIC gpuvet_monitor gpuvet_kubelet_messages)
gpuvet_warnings(gpuvet_kubernetes)

add_library(gpuvet-kubernetes MODULE
    agent.c api.c daemon_client.c enforcer.c kubelet_client.c lift.c pod_holds.c request.c)
target_link_libraries(gpuvet-kubernetes PRIVATE gpuvet_kubernetes PkgConfig::CURL Threads::Threads)
set_target_properties(gpuvet-kubernetes PROPERTIES PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${GPUVET_WORKER_DIR})
install(TARGETS gpuvet-kubernetes LIBRARY DESTINATION ${GPUVET_WORKER_DIR})
gpuvet_warnings(gpuvet-kubernetes)
