# What every target shares: standards, warnings, sanitizers and where programs land.

option(GPUVET_WERROR "Treat warnings as errors" OFF)
option(GPUVET_SANITIZE "Build host code under ASan and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
# Assertions guard our own invariants, and a wrong verdict costs more than they do.
foreach(language C CXX)
    foreach(type MINSIZEREL RELEASE RELWITHDEBINFO)
        string(REPLACE "-DNDEBUG" "" CMAKE_${language}_FLAGS_${type}
            "${CMAKE_${language}_FLAGS_${type}}")
    endforeach()
endforeach()

set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the shape of an installation, so programs find workers the same way in both.
set(GPUVET_WORKER_DIR libexec/gpuvet)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE GPUVET_VERSION="${PROJECT_VERSION}")
# References must round exactly as kernels do, so neither side may fuse a multiply and an add.
add_compile_options(-ffp-contract=off)
if(GPUVET_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()

# Turns on the warnings that product code must be free of.
function(gpuvet_warnings target)
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wshadow
        $<$<BOOL:${GPUVET_WERROR}>:-Werror>)
endfunction()

# Places a program that only gpuvetd and gpuvet start.
function(gpuvet_install_worker target)
    set_target_properties(${target} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${GPUVET_WORKER_DIR})
    install(TARGETS ${target} RUNTIME DESTINATION ${GPUVET_WORKER_DIR})
endfunction()
