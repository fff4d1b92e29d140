// ggml: a few tokens through the gated feed-forward layer of a language model, for several formats of its weights.

#include "driver.h"

#include <ggml-cpu.h>
#include <ggml.h>

enum { EMBEDDING = 512, HIDDEN = 1536, TOKENS = 16, MEMORY = 16 << 20 };

static struct ggml_cgraph *graph;
static struct ggml_cplan plan;
static struct ggml_tensor *result;

static struct ggml_tensor *matrix(struct ggml_context *context, enum ggml_type type, int columns, int rows, int layer) {
  static float values[EMBEDDING * HIDDEN];
  for (int at = 0; at < columns * rows; at++) values[at] = 0.03f * (noise(at, 0, layer) + noise(at, 1, layer));
  struct ggml_tensor *tensor = ggml_new_tensor_2d(context, type, columns, rows);
  CHECK(ggml_quantize_chunk(type, values, tensor->data, 0, rows, columns, NULL) == ggml_nbytes(tensor));
  return tensor;
}

static void prepare(int type) {
  struct ggml_context *context = ggml_init((struct ggml_init_params){.mem_size = MEMORY});
  struct ggml_tensor *tokens = matrix(context, GGML_TYPE_F32, EMBEDDING, TOKENS, 0);
  struct ggml_tensor *scaled = ggml_rms_norm(context, tokens, 1e-5f);
  struct ggml_tensor *gate = ggml_mul_mat(context, matrix(context, type, EMBEDDING, HIDDEN, 1), scaled);
  struct ggml_tensor *up = ggml_mul_mat(context, matrix(context, type, EMBEDDING, HIDDEN, 2), scaled);
  struct ggml_tensor *hidden = ggml_mul(context, ggml_silu(context, gate), up);
  result = ggml_add(context, tokens, ggml_mul_mat(context, matrix(context, type, HIDDEN, EMBEDDING, 3), hidden));
  graph = ggml_new_graph(context);
  ggml_build_forward_expand(graph, result);
  plan = ggml_graph_plan(graph, 1, NULL);
  plan.work_data = malloc(plan.work_size);
}

static Output infer(int) {
  CHECK(ggml_graph_compute(graph, &plan) == GGML_STATUS_SUCCESS);
  return (Output){result->data, ggml_nbytes(result)};
}

int main(int count, char **words) {
  const Workload workloads[] = {
      {"q4_0", prepare, infer, GGML_TYPE_Q4_0},
      {"q8_0", prepare, infer, GGML_TYPE_Q8_0},
      {"q4_K", prepare, infer, GGML_TYPE_Q4_K},
      {"q6_K", prepare, infer, GGML_TYPE_Q6_K},
      {},
  };
  return drive(workloads, count, words);
}
