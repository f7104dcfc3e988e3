# Turns each file in page/ into a row of the table that page.h declares.

set(type.css "text/css; charset=utf-8")
set(type.html "text/html; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.svg "image/svg+xml")

file(GLOB page_files CONFIGURE_DEPENDS page/*.css page/*.html page/*.js page/*.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})

foreach(file ${page_files})
    cmake_path(GET file FILENAME name)
    cmake_path(GET file EXTENSION LAST_ONLY extension)
    file(READ ${file} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    string(APPEND rows "    {\"${name}\", \"${type${extension}}\", \"${bytes}\"},\n")
endforeach()

file(CONFIGURE OUTPUT page_files.c @ONLY CONTENT [[
#include "http/page.h"

const struct page_file page_files[] = {
@rows@    {0},
};
]])
