# libgpuvet, and in gpuvet/ beside it a module for each platform and the trial's program.

set(here ${PROJECT_BINARY_DIR}/lib)

# Exports only what `map` lists, and is never unloaded: threads and GPU code outlive a dlclose().
function(gpuvet_shared_object target map)
    set(map ${CMAKE_CURRENT_SOURCE_DIR}/${map})
    target_link_options(${target} PRIVATE -Wl,--version-script=${map},-z,nodelete,--as-needed)
    target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${map})
    gpuvet_warnings(${target})
endfunction()

add_library(libgpuvet SHARED dispatch.c)
gpuvet_shared_object(libgpuvet library.map)
set_target_properties(libgpuvet PROPERTIES OUTPUT_NAME gpuvet SOVERSION 0
    LIBRARY_OUTPUT_DIRECTORY ${here})
install(TARGETS libgpuvet LIBRARY DESTINATION lib)

add_executable(gpuvet-trial trial_main.c)
target_link_libraries(gpuvet-trial PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(gpuvet-trial PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${here}/gpuvet)
gpuvet_warnings(gpuvet-trial)
install(TARGETS gpuvet-trial RUNTIME DESTINATION lib/gpuvet)
add_custom_target(gpuvet-library DEPENDS libgpuvet gpuvet-trial)

foreach(platform amd nvidia sim)
    if(TARGET gpuvet_probes_${platform})
        set(module check-${platform})
        add_library(${module} MODULE check.c guard.c module.c references.c reporter.c trial.c
            ${PROJECT_SOURCE_DIR}/platforms/${platform}/guest.c)
        target_link_libraries(${module} PRIVATE gpuvet_probes_${platform})
        gpuvet_shared_object(${module} module.map)
        # A process keeps the first libstdc++ and libgcc_s that it loads, and a job may need newer
        # ones than the system's. The simulator keeps libgcc_s: the static unwinder needs glibc 2.35.
        target_link_options(${module} PRIVATE -static-libstdc++ -Wl,--gc-sections
            $<$<NOT:$<STREQUAL:${platform},sim>>:-static-libgcc>)
        set_target_properties(${module} PROPERTIES PREFIX "" LINKER_LANGUAGE CXX
            LIBRARY_OUTPUT_DIRECTORY ${here}/gpuvet)
        install(TARGETS ${module} LIBRARY DESTINATION lib/gpuvet)
        add_dependencies(gpuvet-library ${module})
    endif()
endforeach()

# Every distribution's pkg-config looks in share/, and its loader in lib/.
configure_file(gpuvet.pc.in ${PROJECT_BINARY_DIR}/share/pkgconfig/gpuvet.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/share/pkgconfig/gpuvet.pc DESTINATION share/pkgconfig)
install(FILES gpuvet.h DESTINATION include)

# The build tree has the header too, and the Python package as the wheel lays it out.
configure_file(gpuvet.h ${PROJECT_BINARY_DIR}/include/gpuvet.h COPYONLY)
set(package ${PROJECT_BINARY_DIR}/python/gpuvet)
file(GLOB python_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/gpuvet/*.py
    ${PROJECT_SOURCE_DIR}/python/gpuvet/py.typed)
file(MAKE_DIRECTORY ${package}/native)
foreach(source ${python_sources})
    cmake_path(GET source FILENAME name)
    file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
foreach(folder bin lib)
    file(CREATE_LINK ../../../${folder} ${package}/native/${folder} SYMBOLIC)
endforeach()
