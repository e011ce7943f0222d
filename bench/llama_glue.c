// Runs llama.cpp's sampler chain on rows of logits, filling its candidate array as the engine does.

#include <llama.h>

enum { CONTEXT = 1 << 20 };

// As in llama.py. A sampler that these switch off costs llama.cpp nothing.
struct settings {
    double temperature, top_k, top_p, min_p, typical_p, min_tokens_to_keep;
    double repetition_penalty, frequency_penalty, presence_penalty, penalty_window;
    double dry_multiplier, dry_base, dry_allowed_length, dry_penalty_last_n;
    double top_n_sigma, xtc_probability, xtc_threshold, dynatemp_range, dynatemp_exponent;
    double mirostat, mirostat_tau, mirostat_eta, adaptive_target, adaptive_decay;
};

static void quiet(enum ggml_log_level level, const char *text, void *data) {}

const struct llama_vocab *load_vocabulary(const char *path) {
    struct llama_model_params params = llama_model_default_params();
    params.vocab_only = true;
    llama_log_set(quiet, NULL);
    struct llama_model *model = llama_model_load_from_file(path, params);
    return model ? llama_model_get_vocab(model) : NULL;
}

// The engine's default order. With early_temperature it is that of transformers, except that top-k,
// which does not depend on the temperature, is cheaper before it.
struct llama_sampler *make_chain(const struct settings *s, bool early_temperature,
                                 const struct llama_vocab *vocabulary, const char **breakers, int count) {
    struct llama_sampler *chain = llama_sampler_chain_init(llama_sampler_chain_default_params());
    struct llama_sampler *temperature = llama_sampler_init_temp_ext(s->temperature, s->dynatemp_range, s->dynatemp_exponent);
    const int window = s->penalty_window ? s->penalty_window : CONTEXT, keep = s->min_tokens_to_keep;
#define ADD(sampler) llama_sampler_chain_add(chain, sampler)
    ADD(llama_sampler_init_penalties(window, s->repetition_penalty, s->frequency_penalty, s->presence_penalty));
    ADD(llama_sampler_init_dry(vocabulary, CONTEXT, s->dry_multiplier, s->dry_base, s->dry_allowed_length,
                               s->dry_penalty_last_n, breakers, count));
    if (s->temperature == 0) {
        llama_sampler_free(temperature);
        ADD(llama_sampler_init_greedy());
        return chain;
    }
    ADD(llama_sampler_init_top_n_sigma(s->top_n_sigma));
    ADD(llama_sampler_init_top_k(s->top_k));
    if (early_temperature) ADD(temperature);
    ADD(llama_sampler_init_typical(s->typical_p, keep));
    ADD(llama_sampler_init_top_p(s->top_p, keep));
    ADD(llama_sampler_init_min_p(s->min_p, keep));
    ADD(llama_sampler_init_xtc(s->xtc_probability, s->xtc_threshold, keep, 0));
    if (!early_temperature) ADD(temperature);
    if (s->mirostat) {
        ADD(llama_sampler_init_mirostat_v2(0, s->mirostat_tau, s->mirostat_eta));
    } else if (s->adaptive_target >= 0) {
        ADD(llama_sampler_init_adaptive_p(s->adaptive_target, s->adaptive_decay, 0));
    } else {
        ADD(llama_sampler_init_dist(0));
    }
    return chain;
}

void accept_ids(struct llama_sampler *chain, const int64_t *ids, int count) {
    for (int i = 0; i < count; i++) llama_sampler_accept(chain, ids[i]);
}

// Leaves in left the start and the length of the last row's remaining candidates.
void sample_rows(struct llama_sampler *chain, const float *logits, int rows, int vocab,
                 llama_token_data *candidates, int64_t *tokens, int64_t *left) {
    for (int row = 0; row < rows; row++, logits += vocab) {
        for (int id = 0; id < vocab; id++) candidates[id] = (llama_token_data){id, logits[id], 0};
        llama_token_data_array array = {candidates, vocab, -1, false};
        llama_sampler_apply(chain, &array);
        tokens[row] = array.data[array.selected].id;
        left[0] = array.data - candidates, left[1] = array.size;
    }
}
