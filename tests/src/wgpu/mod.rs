//! burn-wgpu, with and without fusion. Without an adapter these tests fail.

mod conformance;
mod cures;
mod devices;
mod fused;
mod inner;
mod offloading;
mod programs;
mod unfused;

type Fused = burn_wgpu::Wgpu;
type Unfused = burn_wgpu::CubeBackend<burn_wgpu::WgpuRuntime, f32, i32, u32>;
