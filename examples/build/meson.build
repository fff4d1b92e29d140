project('demo', 'c', 'cpp')
assert(meson.get_compiler('c').has_function('printf'), 'a probe that links has failed')
executable('demo', 'demo.cpp', 'fade.c')
