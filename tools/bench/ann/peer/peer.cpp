// Runs hnswlib or one Faiss index for the benchmark: peer INDEX SET DIM ip|l2 THREADS.
// It prints the seconds that building took. Then, for each input line "EFFORT REFINE FILTERED", it runs every query
// and prints the thread's CPU seconds and the rows found.
#include <faiss/IndexHNSW.h>
#include <faiss/IndexIVFFastScan.h>
#include <faiss/IndexRefine.h>
#include <faiss/impl/IDSelector.h>
#include <faiss/index_factory.h>
#include <faiss/index_io.h>
#include <hnswlib/hnswlib.h>
#include <omp.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>

using faiss::idx_t;
constexpr int K = 10;

template <class T> std::vector<T> load(const std::string &path) {
  std::vector<T> v(std::filesystem::file_size(path) / sizeof(T));
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char *>(v.data()), v.size() * sizeof(T));
  return v;
}

double seconds(clockid_t clock) {
  timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec + t.tv_nsec / 1e9;
}

struct Data {
  std::string name;
  size_t dim;
  bool ip;
  std::vector<float> base = load<float>(name + ".base"), queries = load<float>(name + ".queries");
  std::vector<uint8_t> allow = load<uint8_t>(name + ".allow");
  size_t rows = base.size() / dim;
};

// An Engine takes the settings and returns the search. Its index lives until the process ends.
using Search = std::function<void(const float *, idx_t *)>;
using Engine = std::function<Search(int effort, int refine, bool filtered)>;

Engine hnswlibEngine(const Data &d) {
  hnswlib::SpaceInterface<float> *space = new hnswlib::L2Space(d.dim);
  if (d.ip) space = new hnswlib::InnerProductSpace(d.dim);
  auto *index = new hnswlib::HierarchicalNSW<float>(space, d.rows, 16, 200);
  index->addPoint(d.base.data(), 0);
#pragma omp parallel for schedule(dynamic, 16)
  for (size_t row = 1; row < d.rows; row++) index->addPoint(&d.base[row * d.dim], row);
  return [=](int ef, int, bool) -> Search {
    index->setEf(ef);
    return [=](const float *query, idx_t *out) {
      for (auto found = index->searchKnn(query, K); !found.empty(); found.pop()) *out++ = found.top().second;
    };
  };
}

faiss::Index *faissIndex(const Data &d, const std::string &factory) {
  std::string path = d.name + "." + factory + ".faiss";
  if (std::filesystem::exists(path)) return faiss::read_index(path.c_str());
  auto *index = faiss::index_factory(d.dim, factory.c_str(), d.ip ? faiss::METRIC_INNER_PRODUCT : faiss::METRIC_L2);
  index->train(d.rows, d.base.data());
  index->add(d.rows, d.base.data());
  faiss::write_index(index, (path + ".tmp").c_str());
  std::filesystem::rename(path + ".tmp", path);
  return index;
}

Engine faissEngine(const Data &d, const std::string &factory) {
  auto *index = faissIndex(d, factory);
  auto *refined = dynamic_cast<faiss::IndexRefine *>(index);
  auto *ivf = dynamic_cast<faiss::IndexIVF *>(refined ? refined->base_index : index);
  auto *passing = new std::vector<idx_t>;
  for (size_t row = 0; row < d.rows; row++)
    if (d.allow[row / 8] >> row % 8 & 1) passing->push_back(row);
  auto *params = new faiss::SearchParametersIVF;
  // Each index gets the selector that it is fastest with.
  params->sel = new faiss::IDSelectorArray(passing->size(), passing->data());
  if (ivf) params->sel = new faiss::IDSelectorBitmap(d.allow.size(), d.allow.data());
  return [=](int nprobe, int refine, bool filtered) -> Search {
    if (ivf) params->nprobe = ivf->nprobe = std::min<size_t>(nprobe, ivf->nlist);
    if (refined) refined->k_factor = refine;
    return [=](const float *query, idx_t *out) {
      float distances[K];
      index->search(1, query, K, distances, out, filtered ? params : nullptr);
    };
  };
}

int main(int, char **argv) {
  const std::string index = argv[1];
  const Data d{argv[2], std::stoul(argv[3]), argv[4] == std::string("ip")};
  omp_set_num_threads(std::stoi(argv[5]));
  double start = seconds(CLOCK_MONOTONIC);
  Engine engine = index == "hnswlib" ? hnswlibEngine(d) : faissEngine(d, index);
  std::cout << seconds(CLOCK_MONOTONIC) - start << std::endl;
  omp_set_num_threads(1);
  for (int effort, refine, filtered; std::cin >> effort >> refine >> filtered;) {
    Search search = engine(effort, refine, filtered);
    std::vector<idx_t> found(d.queries.size() / d.dim * K, -1);
    start = seconds(CLOCK_THREAD_CPUTIME_ID);
    for (size_t q = 0; q < found.size() / K; q++) search(&d.queries[q * d.dim], &found[q * K]);
    std::cout << seconds(CLOCK_THREAD_CPUTIME_ID) - start;
    for (idx_t row : found) std::cout << ' ' << row;
    std::cout << std::endl;
  }
}
