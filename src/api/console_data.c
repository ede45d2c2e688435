#include "base/embed.h"

EMBED(console_page, WEIR_CONSOLE "/index.html");
EMBED(console_icon, WEIR_CONSOLE "/icon.svg");
EMBED(console_script, WEIR_BUNDLE "/main.js");
EMBED(console_style, WEIR_BUNDLE "/main.css");
EMBED(console_licenses, WEIR_BUNDLE "/licenses.txt");
