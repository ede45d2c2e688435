# The load generator and the canned upstream that bench/run.py drives. Both need Linux.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    return()
endif()

foreach(program load upstream)
    add_executable(bench-${program} ${program}.c sys.c)
    target_compile_definitions(bench-${program} PRIVATE _GNU_SOURCE)
    set_target_properties(bench-${program} PROPERTIES
        C_STANDARD 17
        RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
endforeach()
target_link_libraries(bench-load PRIVATE weir-core)
target_sources(bench-upstream PRIVATE http.c)

add_executable(bench-fill fill.c)
target_link_libraries(bench-fill PRIVATE weir-core)
