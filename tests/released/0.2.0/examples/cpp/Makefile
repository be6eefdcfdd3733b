# On Debian: apt install g++ pkg-config libgrpc++-dev libprotobuf-dev protobuf-compiler-grpc
OUT ?= build
PROTO = ../../proto

$(OUT)/access_point: access_point.cc $(PROTO)/beamvis/v1/beam_service.proto
	mkdir -p $(OUT)
	protoc -I $(PROTO) --cpp_out=$(OUT) --grpc_out=$(OUT) \
		--plugin=protoc-gen-grpc=$$(command -v grpc_cpp_plugin) beamvis/v1/beam_service.proto
	$(CXX) -std=c++17 -I $(OUT) -o $@ $< $(OUT)/beamvis/v1/*.cc $$(pkg-config --cflags --libs grpc++ protobuf)
