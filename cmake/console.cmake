# Bundles console/ for src/api/console_data.c to embed. What npm fetches for that stays in the build folder.
find_program(NPM npm REQUIRED)

set(console ${PROJECT_SOURCE_DIR}/console)
set(bundle ${PROJECT_BINARY_DIR}/console)
file(MAKE_DIRECTORY ${bundle})
file(GLOB_RECURSE console_sources CONFIGURE_DEPENDS ${console}/src/*)

add_custom_command(OUTPUT ${bundle}/installed
    COMMAND ${CMAKE_COMMAND} -E copy ${console}/package.json ${console}/package-lock.json ${console}/.npmrc ${bundle}
    COMMAND ${NPM} ci --omit=dev --ignore-scripts --no-audit --no-fund --loglevel=error
    COMMAND ${CMAKE_COMMAND} -E touch installed
    DEPENDS ${console}/package-lock.json
    WORKING_DIRECTORY ${bundle}
    COMMENT "Fetching the console's libraries"
    VERBATIM)

# The libraries' licences ask that their notices go with every copy.
add_custom_command(OUTPUT ${bundle}/main.js BYPRODUCTS ${bundle}/main.css ${bundle}/licenses.txt
    COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${bundle}/node_modules
            node_modules/.bin/esbuild ${console}/src/main.tsx --outdir=. --bundle --minify --format=esm
            --target=es2022 --log-level=warning
    COMMAND ${CMAKE_COMMAND} -E cat node_modules/preact/LICENSE node_modules/uplot/LICENSE > licenses.txt
    DEPENDS ${bundle}/installed ${console}/tsconfig.json ${console_sources}
    WORKING_DIRECTORY ${bundle}
    COMMENT "Bundling the console"
    VERBATIM)

set_property(SOURCE src/api/console_data.c PROPERTY
    OBJECT_DEPENDS ${bundle}/main.js ${console}/index.html ${console}/icon.svg)
set_property(SOURCE src/api/console_data.c PROPERTY
    COMPILE_DEFINITIONS WEIR_CONSOLE="${console}" WEIR_BUNDLE="${bundle}")
