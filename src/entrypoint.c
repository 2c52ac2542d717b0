// Forwards routine registration to Rust, so that the linker keeps the static library.
void R_init_lapwing_extendr(void *dll);

void R_init_lapwing(void *dll) { R_init_lapwing_extendr(dll); }
