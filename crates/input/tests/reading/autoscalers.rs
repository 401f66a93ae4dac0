use kubefit_input::{Options, read_stream};
use kubefit_model::Object;
use serde_json::json;

#[test]
fn a_vertical_autoscaler_is_read_and_a_faulty_one_is_no_error() {
    let autoscaler = |name, target| {
        json!({
            "apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler",
            "metadata": {"name": name}, "spec": {"targetRef": target},
        })
    };
    let text = json!([autoscaler("good", json!({"name": "web"})), autoscaler("bad", json!(1))]);
    for options in [Options::default(), Options::default().for_manifests()] {
        let objects =
            read_stream("in.json", text.to_string().as_bytes(), &options).unwrap().objects;
        let [Object::Autoscaler(good), Object::Other(bad)] = objects.as_slice() else {
            panic!("{objects:?}")
        };
        assert_eq!((&*good.target.name, bad.may_make_pods), ("web", false));
    }
}
