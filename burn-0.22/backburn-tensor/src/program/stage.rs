//! The capture device of one trace.
//!
//! It must have the usual element types of the device that it stands for. Burn sets those only once, and has ids for
//! just 65,536 capture devices, so each is used again.

use alloc::vec::Vec;
use std::sync::{Mutex, PoisonError};

use burn_core::backend::{BackendTypes, Capture, DeviceSettings, Dispatch, DispatchDevice, set_default_dtypes};

pub type CaptureDevice = <Capture as BackendTypes>::Device;

static IDLE: Mutex<Vec<(DeviceSettings, CaptureDevice)>> = Mutex::new(Vec::new());

pub struct Stage {
    pub device: CaptureDevice,
    settings: DeviceSettings,
    is_set: bool,
}

impl Stage {
    pub fn with(settings: DeviceSettings) -> Self {
        let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        let used = idle.iter().position(|(own, _)| *own == settings).map(|place| idle.swap_remove(place).1);
        Self { device: used.unwrap_or_default(), settings, is_set: used.is_some() }
    }

    /// Burn asks the device which types it has, so this must come inside its trace.
    pub fn set(&mut self) {
        let DeviceSettings { float_dtype, int_dtype, bool_dtype, .. } = self.settings;
        if !self.is_set {
            set_default_dtypes::<Capture>(&self.device, float_dtype, int_dtype, bool_dtype)
                .and_then(|()| {
                    set_default_dtypes::<Dispatch>(
                        &DispatchDevice::Capture(self.device),
                        float_dtype,
                        int_dtype,
                        bool_dtype,
                    )
                })
                .expect("a new capture device takes any usual type");
            self.is_set = true;
        }
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if self.is_set {
            IDLE.lock().unwrap_or_else(PoisonError::into_inner).push((self.settings, self.device));
        }
    }
}
