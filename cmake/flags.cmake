# Flags for Weir's own code. There is one kind of build, in which checks stay on, and sanitized ones.
add_compile_options(-g -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wformat=2 -Wvla
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    add_compile_options(-Wno-format-truncation) # messages are cut short on purpose
endif()
if(WEIR_WERROR)
    add_compile_options(-Werror)
endif()

if(WEIR_SANITIZE)
    add_compile_options(-O1 -fsanitize=${WEIR_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${WEIR_SANITIZE})
    return()
endif()

add_compile_options(-O3 -fstack-protector-strong -fno-plt -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
add_link_options(-pie LINKER:-z,relro,-z,now,--as-needed)
include(CheckIPOSupported)
check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
