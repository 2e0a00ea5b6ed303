#include "common/models/architecture.h"

#include "common/schema/names.h"

namespace discern {

const Architecture& GetArchitecture(const v1::Model& model) {
  return *FindByName(ListArchitectures(), GetOneofFieldName(model), "model", "model").value();
}

std::span<const Architecture> ListArchitectures() {
  static const Architecture kArchitectures[] = {
      MakeResNetArchitecture(),   MakeMlpArchitecture(),     MakeCnnArchitecture(),
      MakeLstmArchitecture(),     MakeTwinArchitecture(),    MakeGridsArchitecture(),
      MakeForecastArchitecture(), MakeDBitNetArchitecture(),
  };
  return kArchitectures;
}

}  // namespace discern
