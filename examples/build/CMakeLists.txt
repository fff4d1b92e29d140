cmake_minimum_required(VERSION 3.20)
project(example C)

find_library(UNCAST_PLUGIN uncast_plugin REQUIRED)
add_compile_options("-fpass-plugin=${UNCAST_PLUGIN}" -Rpass=uncast)

add_executable(main main.c)
