import io.fabric8.kubernetes.api.model.ConfigMap;
import io.fabric8.kubernetes.api.model.ConfigMapBuilder;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.Watcher;
import io.fabric8.kubernetes.client.WatcherException;
import io.fabric8.kubernetes.client.informers.ResourceEventHandler;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** Creates, applies and deletes a ConfigMap under a watch and an informer, and prints what each of them sees. */
public class Journey {
  private static final long PATIENCE = Long.parseLong(System.getenv().getOrDefault("PATIENCE", "30"));
  private static final BlockingQueue<String> watched = new LinkedBlockingQueue<>();
  private static final BlockingQueue<String> informed = new LinkedBlockingQueue<>();

  public static void main(String[] arguments) throws InterruptedException {
    String name = arguments[0];
    try (var client = new KubernetesClientBuilder().build()) {
      var maps = client.configMaps().inNamespace("default");
      maps.resource(configMap(name, "created")).create();
      try (var watch = maps.withName(name).watch(new Watching());
          var informer = maps.withName(name).inform(new Informing())) {
        report();
        var applied = maps.resource(configMap(name, "applied")).fieldManager("journey").forceConflicts().serverSideApply();
        report();
        applied.getMetadata().getManagedFields().forEach(it -> System.out.println(it.getManager() + " " + it.getOperation()));
        maps.withName(name).delete();
        report();
      }
    }
  }

  private static ConfigMap configMap(String name, String state) {
    return new ConfigMapBuilder().withNewMetadata().withName(name).endMetadata().addToData("state", state).build();
  }

  private static String state(ConfigMap map) {
    return map.getData().get("state");
  }

  private static void report() throws InterruptedException {
    System.out.println(watched.poll(PATIENCE, TimeUnit.SECONDS) + ", " + informed.poll(PATIENCE, TimeUnit.SECONDS));
  }

  private static class Watching implements Watcher<ConfigMap> {
    public void eventReceived(Action action, ConfigMap map) {
      watched.add(action + " " + state(map));
    }

    public void onClose(WatcherException cause) {
      watched.add("closed: " + cause);
    }
  }

  private static class Informing implements ResourceEventHandler<ConfigMap> {
    public void onAdd(ConfigMap map) {
      informed.add("add " + state(map));
    }

    public void onUpdate(ConfigMap before, ConfigMap after) {
      informed.add("update " + state(before) + " to " + state(after));
    }

    public void onDelete(ConfigMap map, boolean isFinalStateUnknown) {
      informed.add("delete " + state(map));
    }
  }
}
