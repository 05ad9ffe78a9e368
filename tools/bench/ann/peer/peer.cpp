// Runs hnswlib or one Faiss index for the benchmark: peer INDEX SET DIM ip|l2 K THREADS.
// It prints the seconds that building took, or 0 if the index was cached, and a line that names its instructions. Then,
// for each input line "EFFORT REFINE FILTERED", it runs every query and prints the thread's CPU seconds and the rows found.
#include <faiss/IndexFlat.h>
#include <faiss/IndexHNSW.h>
#include <faiss/IndexIVFFastScan.h>
#include <faiss/IndexRefine.h>
#include <faiss/impl/IDSelector.h>
#include <faiss/index_factory.h>
#include <faiss/index_io.h>
#include <faiss/utils/utils.h>
#include <hnswlib/hnswlib.h>
#include <omp.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>

using faiss::idx_t;
constexpr int M = 16, EF_CONSTRUCTION = 200;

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
  size_t k;
  std::vector<float> base = load<float>(name + ".base"), queries = load<float>(name + ".queries");
  std::vector<uint8_t> allow = load<uint8_t>(name + ".allow");
  size_t rows = base.size() / dim;
};

// An Engine takes the settings and returns the search. Its index lives until the process ends.
using Search = std::function<void(const float *, idx_t *)>;
using Engine = std::function<Search(int effort, int refine, bool filtered)>;

bool built = false;

// Calls write unless the file exists.
void cache(const std::string &path, std::function<void(const std::string &)> write) {
  if (std::filesystem::exists(path)) return;
  write(path + ".tmp");
  std::filesystem::rename(path + ".tmp", path);
  built = true;
}

Engine hnswlibEngine(const Data &d) {
  using Graph = hnswlib::HierarchicalNSW<float>;
  hnswlib::SpaceInterface<float> *space = new hnswlib::L2Space(d.dim);
  if (d.ip) space = new hnswlib::InnerProductSpace(d.dim);
  cache(d.name + ".hnswlib", [&](const std::string &path) {
    Graph graph(space, d.rows, M, EF_CONSTRUCTION);
    graph.addPoint(d.base.data(), 0);
#pragma omp parallel for schedule(dynamic, 16)
    for (size_t row = 1; row < d.rows; row++) graph.addPoint(&d.base[row * d.dim], row);
    graph.saveIndex(path);
  });
  auto *index = new Graph(space, d.name + ".hnswlib");
  return [=, k = d.k](int ef, int, bool) -> Search {
    index->setEf(ef);
    return [=](const float *query, idx_t *out) {
      for (auto found = index->searchKnn(query, k); !found.empty(); found.pop()) *out++ = found.top().second;
    };
  };
}

// Returns the part of an index that is a T, or null.
template <class T> T *as(faiss::Index *index) {
  auto *refined = dynamic_cast<faiss::IndexRefine *>(index);
  return dynamic_cast<T *>(refined ? refined->base_index : index);
}

// Indexes with as many lists share their centroids, which are what training would give each of them.
void giveCentroids(const Data &d, faiss::IndexIVF *ivf) {
  std::string file = d.name + ".centroids" + std::to_string(ivf->nlist);
  cache(file, [&](const std::string &path) {
    ivf->train_q1(d.rows, d.base.data(), false, ivf->metric_type);
    faiss::write_index(ivf->quantizer, path.c_str());
  });
  ivf->quantizer = faiss::read_index(file.c_str());
}

faiss::Index *faissIndex(const Data &d, const std::string &factory) {
  const std::string file = d.name + "." + factory + ".faiss", plainGraph = "HNSW" + std::to_string(M) + ",Flat";
  cache(file, [&](const std::string &path) {
    auto metric = d.ip ? faiss::METRIC_INNER_PRODUCT : faiss::METRIC_L2;
    std::unique_ptr<faiss::Index> index(faiss::index_factory(d.dim, factory.c_str(), metric));
    auto *graph = as<faiss::IndexHNSW>(index.get());
    if (auto *ivf = as<faiss::IndexIVF>(index.get())) giveCentroids(d, ivf);
    if (graph) graph->hnsw.efConstruction = EF_CONSTRUCTION;
    index->train(d.rows, d.base.data());
    if (graph && factory != plainGraph) {  // links chosen by the exact vectors are no worse, and are built once
      graph->hnsw = as<faiss::IndexHNSW>(faissIndex(d, plainGraph))->hnsw;
      graph->storage->add(d.rows, d.base.data());
      graph->ntotal = d.rows;
    } else {
      index->add(d.rows, d.base.data());
    }
    faiss::write_index(index.get(), path.c_str());
  });
  return faiss::read_index(file.c_str());
}

Engine faissEngine(const Data &d, const std::string &factory) {
  auto *index = faissIndex(d, factory);
  auto *refined = dynamic_cast<faiss::IndexRefine *>(index);
  auto *ivf = as<faiss::IndexIVF>(index);
  auto *graph = as<faiss::IndexHNSW>(index);
  auto *passing = new std::vector<idx_t>;
  for (size_t row = 0; row < d.rows; row++)
    if (d.allow[row / 8] >> row % 8 & 1) passing->push_back(row);
  auto *listParams = new faiss::SearchParametersIVF;
  auto *graphParams = new faiss::SearchParametersHNSW;
  faiss::SearchParameters *params = listParams;
  if (graph) params = graphParams;
  // Each index gets the selector that it is fastest with. Only the flat one reads an array without searching it.
  params->sel = new faiss::IDSelectorBitmap(d.allow.size(), d.allow.data());
  if (as<faiss::IndexFlat>(index)) params->sel = new faiss::IDSelectorArray(passing->size(), passing->data());
  return [=, k = d.k](int effort, int refine, bool filtered) -> Search {
    if (ivf) listParams->nprobe = ivf->nprobe = std::min<size_t>(effort, ivf->nlist);
    if (graph) graphParams->efSearch = graph->hnsw.efSearch = effort;
    if (refined) refined->k_factor = refine;
    return [=, distances = std::vector<float>(k)](const float *query, idx_t *out) mutable {
      index->search(1, query, k, distances.data(), out, filtered ? params : nullptr);
    };
  };
}

#if defined(__AVX512F__)
const std::string ownInstructions = "AVX-512";
#elif defined(__AVX2__)
const std::string ownInstructions = "AVX2";
#else
const std::string ownInstructions = "no AVX2";
#endif

int main(int, char **argv) {
  const std::string index = argv[1];
  const Data d{argv[2], std::stoul(argv[3]), argv[4] == std::string("ip"), std::stoul(argv[5])};
  omp_set_num_threads(std::stoi(argv[6]));
  double start = seconds(CLOCK_MONOTONIC);
  Engine engine = index == "hnswlib" ? hnswlibEngine(d) : faissEngine(d, index);
  std::cout << (built ? seconds(CLOCK_MONOTONIC) - start : 0) << '\n';
  std::cout << (index == "hnswlib" ? ownInstructions : faiss::get_compile_options()) << std::endl;
  omp_set_num_threads(1);
  for (int effort, refine, filtered; std::cin >> effort >> refine >> filtered;) {
    Search search = engine(effort, refine, filtered);
    std::vector<idx_t> found(d.queries.size() / d.dim * d.k, -1);
    start = seconds(CLOCK_THREAD_CPUTIME_ID);
    for (size_t q = 0; q < found.size() / d.k; q++) search(&d.queries[q * d.dim], &found[q * d.k]);
    std::cout << seconds(CLOCK_THREAD_CPUTIME_ID) - start;
    for (idx_t row : found) std::cout << ' ' << row;
    std::cout << std::endl;
  }
}
