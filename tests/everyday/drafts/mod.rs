mod complex;
mod materials;
mod quantised_gemv;
mod ray_sphere;
mod small_refusals;
