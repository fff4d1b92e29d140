CFLAGS = -O2

demo: demo.o fade.o
	$(CXX) $(CFLAGS) $^ -o $@
