# src/base/embed.h has the assembler include files from data/. This tells it where, and when to look again.
function(weir_embed target)
    file(GLOB_RECURSE embedded CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/*)
    file(GLOB embedders CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*/*_data.c)
    set_source_files_properties(${embedders} PROPERTIES
        OBJECT_DEPENDS "${embedded}"
        COMPILE_DEFINITIONS WEIR_DATA="${PROJECT_SOURCE_DIR}/data"
        COMPILE_OPTIONS -fno-lto)
endfunction()
