# What tests/bench/grade_operands.py runs, and a worker that shows the tests what its lanes execute.

function(gpuvet_add_bench target)
    add_executable(${target} ${ARGN})
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endfunction()

gpuvet_add_bench(faultsim faultsim.c)
# It spends its time on wide vectors of bits, and runs only where it was built: no bundle has it.
target_compile_options(faultsim PRIVATE -O3 -march=native -fno-sanitize=all)
gpuvet_add_bench(gpuvet-other-operands other_operands.c)
target_link_libraries(gpuvet-other-operands PRIVATE gpuvet_numbers)

gpuvet_add_bench(gpuvet-operands operands.c thread.cpp)
target_link_libraries(gpuvet-operands PRIVATE gpuvet_probes_sim)

add_executable(observed-worker observer.c $<TARGET_OBJECTS:gpuvet-worker-sim>)
target_link_libraries(observed-worker PRIVATE gpuvet_probes_sim)
set_target_properties(observed-worker PROPERTIES LINKER_LANGUAGE CXX
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
