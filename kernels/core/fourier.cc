#include "kernels/core/fourier.h"

#include <algorithm>
#include <bit>
#include <list>
#include <numbers>
#include <unsupported/Eigen/FFT>
#include <vector>

namespace hartley {
namespace {

using Complex = std::complex<double>;

// Eigen's time grows with a size's greatest prime factor.
bool has_large_factor(size_t size) {
  constexpr size_t kMostFactor = 31;
  for (size_t factor = 2; factor <= kMostFactor; ++factor) {
    while (size % factor == 0) size /= factor;
  }
  return size > 1;
}

// For one size. One with a large factor is Bluestein's convolution with a chirp.
class Plan {
 public:
  explicit Plan(size_t size) : size_(size) {
    fft_.SetFlag(Eigen::FFT<double>::HalfSpectrum);
    if (!has_large_factor(size)) return;
    work_.resize(std::bit_ceil(size + size / 2));
    for (size_t i = 0; i < size; ++i) {
      const auto turns = static_cast<double>(i * i % (2 * size)) / static_cast<double>(size);
      chirp_.push_back(std::polar(1.0, -std::numbers::pi * turns));
      if (i > 0) work_[work_.size() - i] = std::conj(chirp_[i]);
      if (i <= size / 2) work_[i] = std::conj(chirp_[i]);
    }
    fft_.fwd(response_, work_);
  }

  size_t size() const { return size_; }

  void transform(const double* values, Complex* bins) {
    if (chirp_.empty()) return fft_.fwd(bins, values, static_cast<Eigen::Index>(size_));
    for (size_t i = 0; i < work_.size(); ++i) work_[i] = i < size_ ? values[i] * chirp_[i] : 0;
    fft_.fwd(spectrum_, work_);
    for (size_t i = 0; i < work_.size(); ++i) spectrum_[i] *= response_[i];
    fft_.inv(work_, spectrum_);
    for (size_t i = 0; i <= size_ / 2; ++i) bins[i] = work_[i] * chirp_[i];
  }

 private:
  size_t size_;
  Eigen::FFT<double> fft_;
  std::vector<Complex> chirp_;
  std::vector<Complex> response_;
  std::vector<Complex> work_;
  std::vector<Complex> spectrum_;
};

}  // namespace

void fourier_transform(std::span<const double> values, Complex* bins) {
  // A thread keeps the plans that it used last, up to this many values between them.
  constexpr size_t kMostKeptValues = 1 << 17;
  constexpr size_t kMostPlans = 8;
  thread_local std::list<Plan> plans;
  if (values.size() == 1) return void(bins[0] = values[0]);
  if (values.size() > kMostKeptValues) return Plan(values.size()).transform(values.data(), bins);
  if (const auto known = std::ranges::find(plans, values.size(), &Plan::size);
      known != plans.end()) {
    plans.splice(plans.begin(), plans, known);
  } else {
    plans.emplace_front(values.size());
    size_t kept = 0;
    size_t count = 0;
    plans.remove_if([&](const Plan& plan) {
      return (kept += plan.size()) > kMostKeptValues || ++count > kMostPlans;
    });
  }
  plans.front().transform(values.data(), bins);
}

}  // namespace hartley
