pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
# cmocka 2 warns of the only name that cmocka 1 has for this.
if(CMOCKA_VERSION VERSION_LESS 2)
    target_compile_definitions(PkgConfig::CMOCKA INTERFACE assert_uint_in_range=assert_in_range)
endif()

# Each tests/unit/<library>/<name>.c is a cmocka program linked with gpuvet_<library>.
file(GLOB unit_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit unit/*/*.c)
foreach(source ${unit_tests})
    cmake_path(GET source PARENT_PATH library)
    cmake_path(GET source STEM name)
    set(target test_${library}_${name})
    add_executable(${target} unit/${source})
    target_link_libraries(${target} PRIVATE gpuvet_${library} PkgConfig::CMOCKA)
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_test(NAME ${library}/${name} COMMAND ${target}
        WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endforeach()
# These ask `gpuvet check` what each consumer would be told.
target_link_libraries(test_monitor_findings PRIVATE gpuvet_cli)
target_link_libraries(test_monitor_properties PRIVATE gpuvet_cli gpuvet_burn)
add_subdirectory(bench/grading)
add_subdirectory(fuzz)
