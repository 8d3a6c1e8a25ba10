# Declares the current folder as the library hartley_<name>.
#
# Headers are included as "<name>/file.h". Each layer exposes an include root that holds its own
# folder alone, so including a layer that the target does not link fails to compile.
function(hartley_layer name)
  add_library(hartley_${name} STATIC ${ARGN})
  set(root ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${name} SYMBOLIC)
  target_include_directories(hartley_${name} PUBLIC ${root})
endfunction()

# For the layers that also go into the Python module. Hidden symbols keep their calls direct.
function(hartley_relocatable name)
  set_target_properties(hartley_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
endfunction()
