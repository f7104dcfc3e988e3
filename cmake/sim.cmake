# The simulated worker.

find_library(BOOST_CONTEXT NAMES libboost_context.a boost_context REQUIRED)

set(sim ${root}/platforms/sim)
add_library(gpuvet_sim_threads OBJECT ${sim}/launch.cpp ${sim}/collectives.cpp ${sim}/threads.cpp
    ${kernel_sources})
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX)
target_compile_definitions(gpuvet_sim_threads PRIVATE GPUVET_PLATFORM=sim)
target_link_libraries(gpuvet_sim_threads PUBLIC gpuvet_sim_node ${BOOST_CONTEXT})
# Always optimised, to keep a round near a second. Sanitizers cannot follow fibers from stack to
# stack, and neither can a shadow stack.
target_compile_options(gpuvet_sim_threads PRIVATE -O2 -fno-sanitize=all -fcf-protection=none
    -fno-strict-aliasing -fno-exceptions -fno-semantic-interposition)
gpuvet_warnings(gpuvet_sim_threads)

gpuvet_add_platform(sim ${sim}/hardware.c ${sim}/links.c ${sim}/memory.c ${sim}/runtime.c)
target_link_libraries(gpuvet_probes_sim
    PUBLIC gpuvet_sim_threads INTERFACE $<TARGET_OBJECTS:gpuvet_sim_threads>)
# Binding a symbol lazily saves every vector register on the stack, and a fiber's is small.
target_link_options(gpuvet_probes_sim INTERFACE -Wl,-z,now)
