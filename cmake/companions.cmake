# A dynamic program from companions/NAME, which meets the site's libraries on behalf of the static `muster`. It is
# linked into `layer` as data, between the symbols _binary_muster_NAME_start and _binary_muster_NAME_end.
function(muster_companion name layer)
  file(GLOB sources CONFIGURE_DEPENDS companions/${name}/*.cpp)
  add_executable(muster-${name} ${sources})
  target_include_directories(muster-${name} PRIVATE companions)
  target_link_libraries(muster-${name} PRIVATE ${CMAKE_DL_LIBS})
  target_link_options(muster-${name} PRIVATE -s LINKER:--gc-sections,--exclude-libs,ALL)
  set_target_properties(muster-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY companions)

  set(folder ${PROJECT_BINARY_DIR}/companions)
  add_custom_command(
    OUTPUT ${folder}/${name}.o
    COMMAND ${CMAKE_LINKER} -r -b binary -z noexecstack -o ${name}.o muster-${name}
    DEPENDS muster-${name}
    WORKING_DIRECTORY ${folder})
  target_sources(${layer} PRIVATE ${folder}/${name}.o)
  target_include_directories(${layer} PRIVATE companions)
endfunction()
