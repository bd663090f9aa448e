cmake_minimum_required(VERSION 3.20)
project(kernsmith VERSION 0.1.0 LANGUAGES C)

option(KERNSMITH_TESTS "Build the tests" OFF)
option(KERNSMITH_PYTHON "Build the Python extension" OFF)
option(KERNSMITH_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_FLAGS_RELEASE -O2)
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${KERNSMITH_WERROR}>:-Werror>)

# clang with libgomp silently gives serial code, and a second OpenMP runtime would fight the host's.
if(NOT CMAKE_C_COMPILER_ID STREQUAL GNU)
  message(FATAL_ERROR "kernsmith is built with gcc: configure with -DCMAKE_C_COMPILER=gcc")
endif()

# Static, so that a build runs on a machine that has only gcc.
find_package(OpenMP REQUIRED)
find_library(JSON_C libjson-c.a REQUIRED)
find_library(CPU_FEATURES libcpu_features.a REQUIRED)
find_library(LUA NAMES liblua5.4.a liblua.a REQUIRED)
find_library(POPT libpopt.a REQUIRED)
find_path(LUA_HEADERS lua.h PATH_SUFFIXES lua5.4 REQUIRED)
find_path(DLPACK_HEADERS dlpack/dlpack.h REQUIRED)
find_path(XXHASH_HEADERS xxhash.h REQUIRED)

# The runtime finds the program and the templates relative to itself, so the build tree is laid out like an install.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
function(link_into_build source link) # relative, so that a checkout can be moved with its build
  get_filename_component(folder ${PROJECT_BINARY_DIR}/${link} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(REAL_PATH ${folder} folder)
  file(REAL_PATH ${source} source)
  file(RELATIVE_PATH way ${folder} ${source})
  file(CREATE_LINK ${way} ${PROJECT_BINARY_DIR}/${link} SYMBOLIC)
endfunction()
link_into_build(templates share/kernsmith/templates)
link_into_build(generator/lua share/kernsmith/generator)
link_into_build(runtime/include include)

file(GLOB RUNTIME_SOURCES CONFIGURE_DEPENDS runtime/*.c)
add_library(runtime OBJECT ${RUNTIME_SOURCES})
target_compile_definitions(runtime PUBLIC _GNU_SOURCE XXH_INLINE_ALL)
target_include_directories(runtime PUBLIC . runtime/include ${DLPACK_HEADERS} ${XXHASH_HEADERS})
target_link_libraries(runtime PUBLIC OpenMP::OpenMP_C ${JSON_C} ${CPU_FEATURES} ${CMAKE_DL_LIBS})

add_library(kernsmith SHARED)
target_link_libraries(kernsmith PRIVATE runtime)
target_include_directories(kernsmith INTERFACE runtime/include ${DLPACK_HEADERS})
# nodelete: threads that end later still call its destructor for their scratch.
target_link_options(kernsmith PRIVATE LINKER:--exclude-libs,ALL,--gc-sections,-z,defs,-z,nodelete)

file(GLOB_RECURSE TUNER_SOURCES CONFIGURE_DEPENDS generator/*.c tuner/*.c)
list(FILTER TUNER_SOURCES EXCLUDE REGEX "generator/lua/|tuner/main\\.c$")
add_library(tuner STATIC ${TUNER_SOURCES} $<TARGET_OBJECTS:runtime>)
target_compile_definitions(tuner PUBLIC KS_VERSION="${PROJECT_VERSION}")
target_include_directories(tuner PRIVATE ${LUA_HEADERS})
target_link_libraries(tuner PUBLIC runtime ${LUA} m)

add_executable(program tuner/main.c)
set_target_properties(program PROPERTIES OUTPUT_NAME kernsmith)
target_link_libraries(program PRIVATE tuner ${POPT})

add_executable(example-host examples/host.c)
target_link_libraries(example-host PRIVATE kernsmith m)

install(TARGETS kernsmith program LIBRARY DESTINATION lib RUNTIME DESTINATION bin)
install(DIRECTORY runtime/include/ DESTINATION include)
install(DIRECTORY templates/ DESTINATION share/kernsmith/templates)
install(DIRECTORY generator/lua/ DESTINATION share/kernsmith/generator)

if(KERNSMITH_PYTHON)
  add_subdirectory(runtime/python)
endif()
if(KERNSMITH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
