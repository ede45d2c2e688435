# What src/base/embed.h has the assembler include: files from data/, the scripts for Redis, and the tokenizer's tables, which are made here.
function(weir_embed target)
    add_executable(make-tables tools/tables.c src/base/arena.c src/base/buf.c src/base/map.c src/base/str.c)
    target_include_directories(make-tables PRIVATE src)
    target_compile_definitions(make-tables PRIVATE _GNU_SOURCE)
    target_link_libraries(make-tables PRIVATE PkgConfig::openssl PkgConfig::libxxhash)

    set(tables ${PROJECT_BINARY_DIR}/tables)
    file(MAKE_DIRECTORY ${tables})
    file(GLOB embedded CONFIGURE_DEPENDS data/*.json src/cluster/*.lua)
    foreach(source cl100k_base.tiktoken o200k_base.tiktoken classes.txt)
        get_filename_component(name ${source} NAME_WE)
        set(source ${PROJECT_SOURCE_DIR}/data/tokenizers/${source})
        add_custom_command(OUTPUT ${tables}/${name} COMMAND make-tables ${source} ${tables}/${name}
                           DEPENDS make-tables ${source})
        list(APPEND embedded ${tables}/${name})
    endforeach()

    file(GLOB embedders CONFIGURE_DEPENDS src/*/*_data.c)
    set_source_files_properties(${embedders} PROPERTIES
        OBJECT_DEPENDS "${embedded}"
        COMPILE_DEFINITIONS "WEIR_SOURCE=\"${PROJECT_SOURCE_DIR}/src\";WEIR_DATA=\"${PROJECT_SOURCE_DIR}/data\";WEIR_TABLES=\"${tables}\""
        COMPILE_OPTIONS -fno-lto)
endfunction()
