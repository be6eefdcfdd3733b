// The tx end of the link "demo", written from the .proto alone. It prints what it would do to its radio.
// Try it beside `beamvis-edge demo --external tx`. Usage: access_point [ADDRESS]
//
// It answers probes. Having no radio, it reads back the SNR that the daemon expected, so it finds no fade.
// It ends with its stream. A real agent dials again, and releases its radio on a signal too.

#include <grpcpp/grpcpp.h>

#include <chrono>
#include <condition_variable>
#include <iostream>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "beamvis/v1/beam_service.grpc.pb.h"

namespace pb = beamvis::v1;
using Clock = std::chrono::steady_clock;
using Micros = std::chrono::microseconds;

uint64_t NowUs() { return std::chrono::duration_cast<Micros>(Clock::now().time_since_epoch()).count(); }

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
    for (const pb::Candidate& candidate : decision.candidates()) {
      if (candidate.has_snr_db()) expected_db_[{candidate.tx().index(), candidate.rx().index()}] = candidate.snr_db();
    }
  }

  // The lock stays. A radio whose probes take time needs a thread for them, so that it still follows decisions.
  pb::Measurement Probe(const pb::Probe& probe) {
    std::lock_guard lock(mutex_);
    pb::Measurement answer;
    answer.set_id(probe.id());
    for (const pb::BeamPair& pair : probe.pairs()) {
      auto known = expected_db_.find({pair.tx_beam(), pair.rx_beam()});
      if (known == expected_db_.end()) continue;
      pb::Sample& sample = *answer.add_samples();
      sample.set_tx_beam(pair.tx_beam());
      sample.set_rx_beam(pair.rx_beam());
      sample.set_snr_db(known->second);
    }
    answer.set_stamp_us(NowUs());
    std::cout << "probing " << probe.pairs_size() << " pairs" << std::endl;
    return answer;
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
  std::map<std::pair<uint32_t, uint32_t>, float> expected_db_;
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
  request.mutable_hello()->mutable_capabilities()->set_measures_probe(true);
  if (stream->Write(request) && stream->Read(&response)) {
    // A real agent first compares these beams with its radio's.
    request.mutable_confirm()->set_codebook_id(response.offer().codebook().id());
    stream->Write(request);

    std::mutex writing;  // a stream takes one write at a time
    auto send = [&](const pb::SteerRequest& message) {
      std::lock_guard lock(writing);
      return stream->Write(message);
    };
    Radio radio;
    std::thread reporter([&, interval = Micros(response.offer().report_interval_us())] {
      for (;; std::this_thread::sleep_for(interval)) {
        pb::SteerRequest message;
        pb::Report& report = *message.mutable_report();
        report.set_stamp_us(NowUs());
        if (auto beam = radio.Beam()) report.set_applied_beam(*beam);
        if (!send(message)) return;
      }
    });
    while (stream->Read(&response) && !response.has_offer()) {
      if (response.has_decision()) radio.Follow(response.decision());
      if (response.has_probe()) {
        *request.mutable_measurement() = radio.Probe(response.probe());
        send(request);
      }
    }
    context.TryCancel();
    reporter.join();
  }
  std::cerr << "the stream ended: " << stream->Finish().error_message() << std::endl;
  return 1;
}
