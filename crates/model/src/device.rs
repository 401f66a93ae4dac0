//! The objects of Dynamic Resource Allocation.

use crate::Text;

const IMPLICIT_RESOURCE_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceClass {
    pub name: Text,
    pub version: u64,
    /// `spec.extendedResourceName`.
    pub extended_resource: Option<Text>,
}

impl DeviceClass {
    /// Whether a container can ask for its devices as that resource.
    pub fn serves(&self, resource: &str) -> bool {
        self.extended_resource.as_deref() == Some(resource)
            || resource.strip_prefix(IMPLICIT_RESOURCE_PREFIX) == Some(&self.name)
    }
}
