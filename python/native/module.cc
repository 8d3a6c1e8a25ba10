// hartley._native. _native.pyi describes it, and the modules beside that give it its users' form.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "engine/distance.h"
#include "kernels/codec/loss.h"
#include "kernels/core/error.h"
#include "native/array_codec.h"
#include "native/array_measure.h"

namespace nb = nanobind;

namespace hartley::python {
namespace {

using Array = nb::ndarray<nb::ro, nb::c_contig>;
template <typename T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Anchors = std::vector<std::pair<uint64_t, int64_t>>;

template <typename T>
T value_or_raise(Result<T> result) {
  if (result.ok()) return *std::move(result);
  const Status& status = result.status();
  const nb::object failure =
      nb::module_::import_("hartley.errors")
          .attr("from_code")(static_cast<int>(status.code()), printable(status.message()));
  PyErr_SetObject(failure.type().ptr(), failure.ptr());
  throw nb::python_error();
}

// Runs `work` without the GIL, which it takes back now and then to let Ctrl-C through.
template <typename Work>
auto released(std::string_view device, Work work) {
  constexpr std::chrono::milliseconds kPause{50};
  std::optional<nb::python_error> raised;
  Instant polled = Instant::clock::now();
  const auto poll = [&]() -> Status {
    if (Instant::clock::now() - polled < kPause) return {};
    const nb::gil_scoped_acquire held;
    polled = Instant::clock::now();
    if (PyErr_CheckSignals() == 0) return {};
    raised.emplace();
    return {Code::kCancelled, "interrupted"};
  };
  const Call call{value_or_raise(parse_device_choice(device)), std::ref(poll)};
  auto result = [&] {
    const nb::gil_scoped_release free;
    return work(call);
  }();
  if (raised) throw *std::move(raised);
  return value_or_raise(std::move(result));
}

Result<SampleType> type_of(const Array& array) {
  const nb::dlpack::dtype type = array.dtype();
  // DLPack's codes 0, 1 and 2, and its bool.
  const char kind = type.code < 3 ? "iuf"[type.code] : type.code == 6 ? 'u' : '?';
  Result<SampleType> parsed = parse_sample_type(fmt::format("{}{}", kind, type.bits));
  if (parsed.ok() && type.lanes == 1) return parsed;
  return error(Code::kUsage, "the array must hold integers, float32 or float64");
}

Result<Samples> samples_of(const Array& array) {
  const ByteView bytes(static_cast<const uint8_t*>(array.data()), array.nbytes());
  const int place = array.device_type();
  if (place == nb::device::cpu::value || place == nb::device::cuda_host::value)
    return Samples{bytes};
  if (place == nb::device::cuda::value || place == nb::device::cuda_managed::value)
    return Samples{bytes, array.device_id()};
  return error(Code::kUnsupported,
               "the array is on a device that is neither the CPU nor a CUDA GPU");
}

template <typename T>
nb::object to_numpy(std::vector<T> values, std::initializer_list<size_t> shape) {
  auto* const kept = new std::vector<T>(std::move(values));
  const nb::capsule owner(kept,
                          [](void* own) noexcept { delete static_cast<std::vector<T>*>(own); });
  return nb::ndarray<nb::numpy, T>(kept->data(), shape, owner).cast();
}

template <typename T>
nb::object to_numpy(std::vector<T> values) {
  const size_t size = values.size();
  return to_numpy(std::move(values), {size});
}

Marks marks_of(const Anchors& anchors, const std::vector<uint64_t>& breaks) {
  Marks marks;
  for (const auto& [offset, time] : anchors) marks.anchors.push_back({RowOffset(offset), time});
  for (const uint64_t offset : breaks) marks.breaks.emplace_back(offset);
  return marks;
}

nb::tuple take_rows(Recording& recording) {
  RowBlock rows = std::exchange(recording.rows, {});
  Anchors anchors;
  std::vector<uint64_t> breaks;
  for (const Anchor& anchor : rows.marks.anchors)
    anchors.emplace_back(anchor.offset.value, anchor.time);
  for (const RowOffset offset : rows.marks.breaks) breaks.push_back(offset.value);
  return nb::make_tuple(recording.first.value, to_numpy(std::move(rows.samples)),
                        to_numpy(std::move(rows.times)), anchors, breaks);
}

nb::list list_annotations(const Recording& recording) {
  nb::list found;
  for (const Annotation& each : recording.annotations)
    found.append(nb::make_tuple(each.first.value, each.end.value, each.label, each.channel));
  return found;
}

nb::list measure(const Array& array, uint64_t rows, uint32_t channels,
                 const std::vector<std::string>& specs, std::string window, std::string hop,
                 std::string_view rate, std::string_view device) {
  HARTLEY_CHECK(rows > 0 && channels > 0);
  const Stack stack{value_or_raise(samples_of(array)), value_or_raise(type_of(array)),
                    array.size() / rows / channels, rows, channels};
  WindowDefaults defaults{{}, std::move(window), std::move(hop)};
  if (!rate.empty()) defaults.clock = {Clock::Kind::kRate, value_or_raise(parse_rate(rate))};
  nb::list found;
  for (Measured& one : released(
           device, [&](const Call& call) { return measure_stack(stack, specs, defaults, call); })) {
    nb::list reasons;
    for (const auto& [reason, count] : one.reasons)
      reasons.append(nb::make_tuple(explain(reason), count));
    const bool is_vector = one.spec.measure->name() == "histogram";
    const nb::object values =
        one.values.size() == 1 ? nb::float_(one.values[0]) : to_numpy(std::move(one.values));
    found.append(nb::make_tuple(one.spec.alias, one.is_windowed ? one.spec.hop : 0,
                                is_vector ? one.spec.measure->width() : 0, values, reasons));
  }
  return found;
}

struct Compared {
  Samples samples;
  Description description;
  bool is_reference;
};

Result<Distances> compare(std::span<const Compared> sequences, const DistanceOptions& options,
                          const Call& call) {
  constexpr double kByteWork = 120;
  HARTLEY_ASSIGN(Comparison comparison, Comparison::create(options));
  double bytes = 0;
  for (const auto& [samples, description, is_reference] : sequences) {
    HARTLEY_TRY(call.poll());
    Bytes copy(samples.gpu ? samples.bytes.size() : 0);
    if (samples.gpu) HARTLEY_TRY(wait_for_gpu(*samples.gpu));
    if (samples.gpu) HARTLEY_TRY(copy_from_gpu(*samples.gpu, samples.bytes, copy.data()));
    HARTLEY_TRY(comparison.begin(description.name, description, is_reference));
    HARTLEY_TRY(comparison.append(samples.gpu ? copy : samples.bytes));
    bytes += static_cast<double>(samples.bytes.size());
  }
  const double work = bytes * static_cast<double>(sequences.size()) * kByteWork;
  HARTLEY_ASSIGN(Engine* const engine, shared_engine(call.device, static_cast<uint64_t>(work)));
  return comparison.run(*engine, [&](Progress) { return call.poll(); });
}

nb::object distance(const std::vector<std::pair<Array, uint32_t>>& arrays, size_t references,
                    const std::string& symbols, std::string_view device) {
  std::vector<Compared> sequences;
  for (const auto& [array, channels] : arrays) {
    const size_t index = sequences.size();
    sequences.push_back({value_or_raise(samples_of(array)),
                         {fmt::format("sequence {}", index), value_or_raise(type_of(array)),
                          std::vector<Channel>(channels)},
                         index + references >= arrays.size()});
  }
  return to_numpy(released(device, [&](const Call& call) {
                    return compare(sequences, {symbols}, call);
                  }).matrix);
}

nb::bytes compress(const Array& array, Description description, const Vector<int64_t>& times,
                   const Anchors& anchors, const std::vector<uint64_t>& breaks,
                   std::string_view codec, std::string_view device) {
  description.type = value_or_raise(type_of(array));
  const Samples samples = value_or_raise(samples_of(array));
  const Bytes file = released(device, [&](const Call& call) {
    return compress_rows(description, samples, {times.data(), times.size()},
                         marks_of(anchors, breaks), codec, call);
  });
  return nb::bytes(file.data(), file.size());
}

bool matches_frame(const Array& given, const Array& frame, size_t first, std::string_view bound) {
  const auto channels = static_cast<uint32_t>(frame.shape(1));
  const SampleType type = value_or_raise(type_of(frame));
  const ByteView sent = value_or_raise(samples_of(given)).bytes;
  const ByteView kept = value_or_raise(samples_of(frame)).bytes;
  const Chain chain = bound.empty()
                          ? Chain()
                          : value_or_raise(parse_codec(fmt::format("quantize:{}", bound))).chain;
  const size_t start = first * channels * width_of(type);
  if (!check_chain(chain, channels, {}).ok() || start + sent.size() > kept.size()) return false;
  FrameHeader header{.type = type, .channels = channels};
  header.loss = chain.loss;
  const std::vector<double> bounds = error_bounds_of(header, kept);
  return Tolerance{type, bounds}.mismatch(
             SpanList(sent), SpanList(kept.subspan(start, sent.size()))) == sent.size();
}

std::pair<std::vector<Recording>, std::vector<std::string>> load_recordings(
    const std::filesystem::path& path, const SourceFlags& flags,
    const std::vector<std::string>& columns, const std::string& annotator, bool takes_all) {
  SourceOptions options = value_or_raise(flags.parse());
  std::vector<std::string> notes;
  options.columns = columns;
  options.annotator = annotator;
  options.on_note = [&](const std::string& note) { notes.push_back(printable(note)); };
  std::vector<Recording> recordings =
      released("cpu", [&](const Call& call) { return load_file(path, options, takes_all, call); });
  return {std::move(recordings), std::move(notes)};
}

void bind_description(nb::module_& module) {
  using Channels = std::vector<std::tuple<std::string, std::string, double, double>>;
  using ClockParts = std::tuple<int, uint64_t, uint64_t, bool>;
  nb::class_<Description>(module, "Description")
      .def("__init__",
           [](Description* self, int type, const Channels& channels, ClockParts clock,
              Labels labels, std::pair<uint32_t, uint32_t> image) {
             const auto [kind, rows, seconds, relative] = clock;
             new (self) Description{"",
                                    static_cast<SampleType>(type),
                                    {},
                                    {static_cast<Clock::Kind>(kind), {rows, seconds}, relative},
                                    std::move(labels),
                                    {image.first, image.second}};
             for (const auto& [name, unit, gain, zero] : channels)
               self->channels.push_back({name, unit, gain, zero});
           })
      .def("parts", [](const Description& self) {
        Channels channels;
        for (const Channel& c : self.channels)
          channels.emplace_back(c.name, c.unit, c.gain, c.zero);
        const Clock& clock = self.clock;
        return nb::make_tuple(static_cast<int>(self.type), channels,
                              ClockParts{static_cast<int>(clock.kind), clock.rate.rows,
                                         clock.rate.seconds, clock.relative},
                              self.labels, std::pair(self.image.width, self.image.height));
      });
  nb::class_<Recording>(module, "Rows")
      .def("__init__", [](Recording* self,
                          const Description& description) { new (self) Recording{description}; })
      .def_ro("description", &Recording::description)
      .def("add",
           [](Recording& self, uint64_t first, const nb::bytes& samples, const nb::bytes& times,
              const Anchors& anchors, const std::vector<uint64_t>& breaks) {
             const auto view = [](const nb::bytes& bytes) {
               return bytes_of(std::string_view(bytes.c_str(), bytes.size()));
             };
             self.add({RowOffset(first), samples.size() / self.description.row_bytes(),
                       values_of<uint8_t>(view(samples)), values_of<int64_t>(view(times)),
                       marks_of(anchors, breaks)});
           })
      .def("take", take_rows)
      .def("annotations", list_annotations);
}

void bind_flags(nb::module_& module) {
  nb::class_<SourceFlags> flags(module, "Flags");
  flags.def(nb::init<>());
  flags.def_rw("missing", &SourceFlags::missing);
  flags.def_rw("skip_bad_lines", &SourceFlags::skips_bad_lines);
  using Text = std::pair<const char*, std::string SourceFlags::*>;
  for (const auto& [name, member] :
       {Text{"format", &SourceFlags::format}, Text{"dtype", &SourceFlags::type},
        Text{"channels", &SourceFlags::channels}, Text{"rate", &SourceFlags::rate},
        Text{"start", &SourceFlags::start}, Text{"axis", &SourceFlags::axis},
        Text{"image", &SourceFlags::image}, Text{"timezone", &SourceFlags::timezone},
        Text{"separator", &SourceFlags::separator}, Text{"decimal", &SourceFlags::decimal},
        Text{"header_line", &SourceFlags::header_line},
        Text{"skip_lines", &SourceFlags::skip_lines}, Text{"time", &SourceFlags::time},
        Text{"time_unit", &SourceFlags::time_unit}, Text{"dates", &SourceFlags::dates},
        Text{"encoding", &SourceFlags::encoding}}) {
    flags.def_rw(name, member);
  }
}

nb::object times_at(std::string_view rate, const Anchors& anchors, size_t count) {
  const Rate own = value_or_raise(parse_rate(rate));
  const Marks marks = marks_of(anchors, {});
  std::vector<int64_t> times(count);
  for (size_t row = 0; row < count; ++row) times[row] = time_at(own, marks.anchors, RowOffset(row));
  return to_numpy(std::move(times));
}

}  // namespace
}  // namespace hartley::python

NB_MODULE(_native, module) {
  using namespace hartley;
  using namespace hartley::python;
  nb::set_leak_warnings(false);
  module.attr("version") = HARTLEY_VERSION;
  bind_description(module);
  bind_flags(module);
  module.def("default_measures", default_measures);
  module.def("measure", measure);
  module.def("distance", distance);
  module.def("compress", compress);
  module.def("decompress", [](const Vector<uint8_t>& file, std::string_view device) {
    return released(device, [&](const Call& call) {
      return decompress_file({file.data(), file.size()}, call);
    });
  });
  module.def("matches_frame", matches_frame);
  module.def("load", load_recordings);
  module.def("times_at", times_at);
  module.def("parse_duration",
             [](std::string_view text) { return value_or_raise(parse_duration(text)).count(); });
}
