cmake_minimum_required(VERSION 3.20)
project(demo C CXX)
add_executable(demo demo.cpp fade.c)
