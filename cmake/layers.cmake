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
