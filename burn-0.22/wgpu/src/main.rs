//! burn-wgpu, with and without fusion. Without an adapter these tests fail.

mod conformance;
mod faults;
mod features;

type Fused = burn_wgpu::Wgpu;
type Unfused = burn_wgpu::CubeBackend;
