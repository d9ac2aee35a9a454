# The web page, which `web` carries as three files. It is built from a copy, so that builds and the linter do not
# install over one another.
find_program(NPM npm)
if(NOT NPM)
  message(FATAL_ERROR "Building the web page needs Node.js 26, with npm on PATH.")
endif()
set(page ${PROJECT_BINARY_DIR}/page)
file(MAKE_DIRECTORY ${page})
file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS web/src/*)
set(page_settings web/package.json web/package-lock.json web/tsconfig.json)
list(TRANSFORM page_settings PREPEND ${PROJECT_SOURCE_DIR}/)

add_custom_command(
  OUTPUT ${page}/installed
  COMMAND ${CMAKE_COMMAND} -E copy ${page_settings} .
  COMMAND ${NPM} ci --omit=dev --ignore-scripts --engine-strict --loglevel=error
  COMMAND ${CMAKE_COMMAND} -E touch installed
  DEPENDS ${page_settings}
  WORKING_DIRECTORY ${page})
add_custom_command(
  OUTPUT ${companions}/muster-script ${companions}/muster-style ${companions}/muster-markup
  COMMAND ${CMAKE_COMMAND} -E rm -rf src
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/web/src src
  COMMAND ${NPM} run --silent build
  COMMAND ${CMAKE_COMMAND} -E copy dist/main.js ${companions}/muster-script
  COMMAND ${CMAKE_COMMAND} -E copy dist/page.css ${companions}/muster-style
  COMMAND ${CMAKE_COMMAND} -E copy src/index.html ${companions}/muster-markup
  DEPENDS ${page}/installed ${page_sources}
  WORKING_DIRECTORY ${page})
foreach(part script style markup)
  muster_carry(${part} web ${companions}/muster-${part})
endforeach()
