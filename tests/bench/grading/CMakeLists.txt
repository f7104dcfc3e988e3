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

# These two are made of the simulated worker's own objects.
set(objects $<TARGET_OBJECTS:gpuvet-worker-sim>)
gpuvet_add_bench(gpuvet-operands operands.c thread.cpp "$<FILTER:${objects},EXCLUDE,/main\\.c\\.o$>")
add_executable(observed-worker observer.c ${objects})
set_target_properties(observed-worker PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
foreach(target gpuvet-operands observed-worker)
    foreach(property COMPILE_DEFINITIONS LINK_LIBRARIES LINK_OPTIONS)
        get_target_property(value gpuvet-worker-sim ${property})
        set_property(TARGET ${target} PROPERTY ${property} ${value})
    endforeach()
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
endforeach()
