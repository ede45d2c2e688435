add_library(weir-cmocka INTERFACE)
weir_require(weir-cmocka cmocka libcmocka-dev libcmocka-devel)

# Tests gain nothing from optimizing across files, and link much faster without it.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c)
add_executable(unit-tests ${unit_sources})
target_link_libraries(unit-tests PRIVATE weir-core weir-cmocka)
add_test(NAME unit COMMAND unit-tests)

# Under libFuzzer each target is a program. Otherwise one program replays all their seeds.
file(GLOB fuzz_targets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/seeds fuzz/seeds/*)
add_executable(fuzz-replay fuzz/replay.c fuzz/targets.c fuzz/dialects.c fuzz/review.c)
target_link_libraries(fuzz-replay PRIVATE weir-core)
foreach(target ${fuzz_targets})
    file(GLOB seeds CONFIGURE_DEPENDS fuzz/seeds/${target}/*)
    add_test(NAME fuzz-${target} COMMAND fuzz-replay ${target} ${seeds})
    if(WEIR_SANITIZE MATCHES fuzzer)
        add_executable(fuzz-${target} fuzz/targets.c fuzz/dialects.c fuzz/review.c)
        target_compile_definitions(fuzz-${target} PRIVATE FUZZ_TARGET="${target}")
        target_link_libraries(fuzz-${target} PRIVATE weir-core -fsanitize=fuzzer)
    endif()
endforeach()
