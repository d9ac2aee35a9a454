set(companions ${PROJECT_BINARY_DIR}/companions)
file(MAKE_DIRECTORY ${companions})

# Links the built file muster-NAME into `layer` as data, between the symbols _binary_muster_NAME_start and
# _binary_muster_NAME_end. `maker` is the target or the rule's output that it depends on.
function(muster_carry name layer maker)
  add_custom_command(
    OUTPUT ${companions}/${name}.o
    COMMAND ${CMAKE_LINKER} -r -b binary -z noexecstack -o ${name}.o muster-${name}
    DEPENDS ${maker}
    WORKING_DIRECTORY ${companions})
  target_sources(${layer} PRIVATE ${companions}/${name}.o)
endfunction()

# A dynamic program from companions/NAME, which meets the site's libraries on behalf of the static `muster`.
function(muster_companion name layer)
  file(GLOB sources CONFIGURE_DEPENDS companions/${name}/*.cpp)
  add_executable(muster-${name} ${sources})
  target_include_directories(muster-${name} PRIVATE companions)
  target_link_libraries(muster-${name} PRIVATE ${CMAKE_DL_LIBS})
  # It loads libraries that are not built for the sanitizers.
  target_compile_options(muster-${name} PRIVATE -fno-sanitize=all)
  target_link_options(muster-${name} PRIVATE -s -fno-sanitize=all LINKER:--gc-sections,--exclude-libs,ALL)
  set_target_properties(muster-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY companions)
  muster_carry(${name} ${layer} muster-${name})
  target_include_directories(${layer} PRIVATE companions)
endfunction()

# A jar from companions/NAME. It runs in the site's JVM, which for Spark 3.5 may be as old as Java 8.
function(muster_java_companion name layer)
  find_package(Java 25 REQUIRED COMPONENTS Development)
  file(GLOB sources CONFIGURE_DEPENDS companions/${name}/*.java)
  add_custom_command(
    OUTPUT ${companions}/muster-${name}
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${name}-classes
    COMMAND ${Java_JAVAC_EXECUTABLE} --release 8 -Xlint:all,-options -Werror -d ${name}-classes ${sources}
    # With a fixed date, the same sources give the same binary, which the nodes may have already.
    COMMAND ${Java_JAR_EXECUTABLE} --create --date=2000-01-01T00:00:00Z --file muster-${name} -C ${name}-classes .
    DEPENDS ${sources}
    WORKING_DIRECTORY ${companions})
  muster_carry(${name} ${layer} ${companions}/muster-${name})
endfunction()
