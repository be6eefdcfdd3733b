// The tx end of the link "demo", written from the .proto alone. It prints what it would do to its radio.
// Try it beside `beamvis-edge demo --external tx`. Usage: access_point [ADDRESS]
//
// It ends with its stream. A real agent dials again, and releases its radio on a signal too.

#include <grpcpp/grpcpp.h>

#include <chrono>
#include <condition_variable>
#include <iostream>
#include <mutex>
#include <optional>
#include <thread>

#include "beamvis/v1/beam_service.grpc.pb.h"

namespace pb = beamvis::v1;
using Clock = std::chrono::steady_clock;
using Micros = std::chrono::microseconds;

// Holds a beam until its lease ends, on a thread of its own that no stalled connection can hold up.
class Radio {
 public:
  ~Radio() {
    { std::lock_guard lock(mutex_); stopping_ = true; }
    changed_.notify_one();
    guard_.join();
  }

  void Follow(const pb::Decision& decision) {
    std::lock_guard lock(mutex_);
    // The daemon echoes a stamp of this machine's clock. Without a lease both numbers are 0: long past.
    expiry_ = Clock::time_point(Micros(decision.lease().stamp_us() + decision.lease().valid_for_us()));
    if (Clock::now() < expiry_ && beam_ != decision.candidates(0).tx().index()) {
      const pb::Beam& beam = decision.candidates(0).tx();
      beam_ = beam.index();
      std::cout << "beam " << *beam_ << ": " << beam.weights_size() / 2 << " weights" << std::endl;
    }
    changed_.notify_one();
  }

  std::optional<uint32_t> Beam() {
    std::lock_guard lock(mutex_);
    return beam_;
  }

 private:
  void Guard() {
    for (std::unique_lock lock(mutex_);; beam_ ? (void)changed_.wait_until(lock, expiry_) : changed_.wait(lock)) {
      if (beam_ && (stopping_ || Clock::now() >= expiry_)) {
        beam_.reset();
        std::cout << "sweeping" << std::endl;
      }
      if (stopping_) return;
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<uint32_t> beam_;
  Clock::time_point expiry_;
  bool stopping_ = false;
  std::thread guard_{&Radio::Guard, this};
};

int main(int argc, char** argv) {
  auto channel = grpc::CreateChannel(argc > 1 ? argv[1] : "127.0.0.1:50051", grpc::InsecureChannelCredentials());
  grpc::ClientContext context;
  auto stream = pb::BeamService::NewStub(channel)->Steer(&context);

  pb::SteerRequest request;
  pb::SteerResponse response;
  request.mutable_hello()->set_link("demo");
  request.mutable_hello()->set_end(pb::END_TX);
  request.mutable_hello()->set_name("C++ example");
  if (stream->Write(request) && stream->Read(&response)) {
    // A real agent first compares these beams with its radio's.
    request.mutable_confirm()->set_codebook_id(response.offer().codebook().id());
    stream->Write(request);

    Radio radio;
    std::thread reporter([&, interval = Micros(response.offer().report_interval_us())] {
      for (;; std::this_thread::sleep_for(interval)) {
        pb::SteerRequest message;
        pb::Report& report = *message.mutable_report();
        report.set_stamp_us(std::chrono::duration_cast<Micros>(Clock::now().time_since_epoch()).count());
        if (auto beam = radio.Beam()) report.set_applied_beam(*beam);
        if (!stream->Write(message)) return;
      }
    });
    while (stream->Read(&response) && !response.has_offer()) {
      if (response.has_decision()) radio.Follow(response.decision());
    }
    context.TryCancel();
    reporter.join();
  }
  std::cerr << "the stream ended: " << stream->Finish().error_message() << std::endl;
  return 1;
}
