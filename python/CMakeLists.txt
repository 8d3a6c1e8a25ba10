find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
find_program(HARTLEY_GRPC_PYTHON_PLUGIN grpc_python_plugin REQUIRED)

# The package is put together here, so that it can be imported without being installed.
set(package ${CMAKE_CURRENT_BINARY_DIR}/hartley)
file(MAKE_DIRECTORY ${package}/v1)
file(TOUCH ${package}/v1/__init__.py)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/hartley hartley/*.py)
foreach(source ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/hartley/${source} ${package}/${source} SYMBOLIC)
endforeach()

file(GLOB protos ${PROJECT_SOURCE_DIR}/proto/hartley/v1/*.proto)
add_custom_command(
  OUTPUT ${package}/v1/service_pb2.py
  COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR}/proto --python_out=. --pyi_out=. --grpc_out=.
          --plugin=protoc-gen-grpc=${HARTLEY_GRPC_PYTHON_PLUGIN} ${protos}
  DEPENDS ${protos})

nanobind_add_module(hartley_python NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE
  native/array_codec.cc
  native/array_measure.cc
  native/module.cc
  native/recording.cc
  native/runner.cc
  ${package}/v1/service_pb2.py)
hartley_unite(hartley_python)
target_compile_options(nanobind-static PRIVATE -w)
target_include_directories(hartley_python PRIVATE .)
target_compile_definitions(hartley_python PRIVATE HARTLEY_VERSION="${PROJECT_VERSION}")
target_link_libraries(hartley_python PRIVATE hartley_engine)
# Another module in the process may have its own CUDA runtime.
target_link_options(hartley_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(hartley_python PROPERTIES OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  install(TARGETS hartley_python LIBRARY DESTINATION hartley)
  install(DIRECTORY ${package}/v1 DESTINATION hartley)
endif()
